-- Released, so never edit it: add a migration. docs/database.md describes each table.

create table files (digest text primary key, data blob not null);

create table versions (id text primary key, name text not null);

create table version_files (
    version text not null references versions (id),
    position integer not null,
    path text not null,
    digest text not null references files (digest),
    executable integer not null,
    primary key (version, position)
);

create table runs (
    id text primary key,
    kind text not null,
    started real not null,
    skill text not null,
    skill_path text not null,
    suite_path text not null,
    original text references versions (id),
    agent text not null,
    judge text not null,
    proposer text not null,
    project text not null,
    record text not null
);

create table snapshots (run text primary key references runs (id), record text not null);

create table prompts (
    run text not null references runs (id),
    name text not null,
    hash text not null,
    primary key (run, name)
);

create table tasks (
    run text not null references runs (id),
    name text not null,
    prompt text not null,
    holdout integer not null,
    variant_of text not null,
    primary key (run, name)
);

create table lineage (
    run text not null references runs (id),
    version text not null references versions (id),
    parent text references versions (id),
    edits text not null,
    primary key (run, version)
);
create index lineage_by_version on lineage (version);
create index lineage_by_edits on lineage (run, edits);

create table records (
    seq integer primary key,
    run text not null references runs (id),
    kind text not null,
    time real not null,
    record text not null
);
create index records_by_run on records (run);
create index rare_records on records (run, kind) where kind not in ('charge', 'trial');

create table trials (
    seq integer primary key references records (seq),
    id text not null unique,
    run text not null references runs (id),
    version text references versions (id),
    task text not null,
    phase text not null,
    arm integer not null,
    status text not null,
    feedback text not null,
    cost real not null,
    seconds real not null,
    model text not null,
    input_tokens integer not null,
    output_tokens integer not null,
    regraded integer not null
);
create index trials_by_run on trials (run, task, status, version, phase, arm, cost);

create table transcripts (trial text primary key references trials (id), record text not null);

create table proposals (
    seq integer primary key references records (seq),
    id text not null,
    run text not null references runs (id),
    version text not null references versions (id),
    failures text not null,
    cost real not null,
    error text not null,
    prompt text not null,
    reply text not null
);
create index proposals_by_run on proposals (run, cost);

create table edits (
    id text not null,
    run text not null references runs (id),
    proposal integer not null references proposals (seq),
    file text not null,
    old text not null,
    new text not null,
    why text not null,
    tasks text not null,
    problem text not null,
    record text not null,
    primary key (run, id)
);
create index edits_by_id on edits (id);

create table decisions (
    seq integer not null references records (seq),
    run text not null references runs (id),
    edit text not null,
    together integer not null,
    kept integer not null,
    reason text not null,
    estimate real,
    low real,
    high real,
    before_version text not null references versions (id),
    after_version text not null references versions (id),
    primary key (run, edit, seq)
);

create table plans (
    seq integer primary key references records (seq),
    run text not null references runs (id),
    phase text not null,
    before_version text references versions (id),
    after_version text references versions (id),
    trials integer not null,
    alpha real not null
);

create table endings (
    run text primary key references runs (id),
    seq integer not null references records (seq),
    verdict text,
    transfer text,
    best text references versions (id),
    gain real,
    pass_rate real,
    low real,
    high real,
    trials integer not null,
    cost real not null,
    seconds real not null
);
create index endings_by_best on endings (best);

create table applications (
    id integer primary key,
    time real not null,
    run text not null references runs (id),
    skill_path text not null,
    version text not null references versions (id),
    merged integer not null,
    reverts integer references applications (id),
    record text not null
);

create trigger records_never_change before update on records
begin select raise(abort, 'a stored record never changes'); end;

create trigger finished_runs_never_grow before insert on records
when exists (select 1 from endings where run = new.run)
begin select raise(abort, 'a finished run takes no more records'); end;

create view run_summary as
select runs.id as run, kind, skill, datetime(started, 'unixepoch') as started_utc, agent,
    endings.run is not null as finished, verdict, transfer, gain, pass_rate, low, high,
    trials, cost, original, best
from runs left join endings on endings.run = runs.id;

create view edit_summary as
select edits.rowid as position, edits.run, skill, edits.id as edit,
    case when problem != '' then 'refused' when kept then 'kept'
        when not kept then 'dropped' else 'undecided' end as fate,
    estimate as search_estimate, low, high, coalesce(together, 1) as together,
    coalesce(reason, problem) as reason, why, file, old, new
from edits
join runs on runs.id = edits.run
left join decisions on decisions.run = edits.run and decisions.edit = edits.id
    and decisions.seq = (
        select max(seq) from decisions where run = edits.run and edit = edits.id
    );

create view task_summary as
select run, version, task, phase, arm,
    sum(status = 'pass') as passed, sum(status = 'fail') as failed,
    sum(status = 'error') as errors, sum(cost) as cost
from trials group by run, task, version, phase, arm;

create view failures as
select run, id as trial, version, task, phase, feedback,
    json_extract(record, '$.episode.answer') as answer
from trials left join transcripts on trial = id
where status = 'fail';

create view skill_texts as
select version, name, cast(data as text) as text
from versions
join version_files on version = id and position = 0
join files using (digest);
