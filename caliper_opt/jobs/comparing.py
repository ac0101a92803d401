"""What `compare` sets side by side: two stored runs, or two versions or models to run afresh."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from caliper_opt.agents.backends import BACKENDS
from caliper_opt.agents.engines import ALIASES
from caliper_opt.errors import BadInput
from caliper_opt.jobs.choices import Choices
from caliper_opt.jobs.execution import Finish
from caliper_opt.jobs.launching import Launch, draft
from caliper_opt.jobs.lineage import identify
from caliper_opt.jobs.measuring import only_tasks
from caliper_opt.jobs.revisions import is_revision, skill_at
from caliper_opt.records.evidence import Arm, Measurement, PairedCounts, Score
from caliper_opt.records.runs import Ending, Note, Run, Spend
from caliper_opt.records.skills import Skill, Version
from caliper_opt.records.tasks import Task
from caliper_opt.stats.scores import difference
from caliper_opt.store.store import Store
from caliper_opt.suite.finding import NoSuite, Subject, resolve


@dataclass(frozen=True)
class Model:
    name: str


@dataclass(frozen=True)
class Revision:
    name: str


Side = Run | Model | Path | Skill | Revision


def find_sides(
    store: Store, first: str | None, second: str | None, skill: Path | None
) -> tuple[Side, Side]:
    """With one side, the other is the latest run or the skill as it is now."""
    if first is None:
        after = _latest_measurement(store)
        return _latest_measurement(store, like=after), after
    before = _side(store, first, skill)
    if second is not None:
        return before, _side(store, second, skill)
    if isinstance(before, Run):
        return before, _latest_measurement(store, like=before)
    if skill is None or isinstance(before, Model):
        raise BadInput(f"Name what to compare {first} with: `caliper-opt compare A B`.")
    return before, skill


def compare_stored(
    store: Store, before: Run, after: Run, only: Sequence[str], gate: bool
) -> tuple[Finish, list[Note]]:
    """Tasks are paired by name. One whose prompt or checks changed between the runs is left out."""
    scores = [_score(store, run) for run in (before, after)]
    snapshots = [store.snapshot(run.id) for run in (before, after)]
    old, new = ({t.name: t for t in each.suite.tasks} if each else {} for each in snapshots)
    old_tallies = dict(scores[0].tallies)
    counts = [
        PairedCounts(name, old_tallies[name], tally)
        for name, tally in scores[1].tallies
        if name in old and _demand(old[name]) == _demand(new[name]) and (not only or name in only)
    ]
    if not counts:
        raise BadInput(f"Runs {before.id} and {after.id} have no unchanged task in common.")
    notes = [Note("These runs were not interleaved, so a drifting provider shows as a change.")]
    if left_out := sorted((old.keys() | new.keys()) - {pair.task for pair in counts}):
        notes.append(Note(f"Left out of the comparison: {', '.join(left_out)}", "warning"))
    paired = difference(scores[0].label, scores[1].label, counts)
    settings = replace(after.settings, min_pass_rate=None, fail_on_regression=gate)
    run = replace(after, kind="compare", settings=settings)
    return Finish(run, Ending(Measurement(tuple(scores), (paired,)), Spend())), notes


def draft_compare(
    sides: tuple[Side, Side],
    skill: Path | None,
    spec: Path | None,
    tasks: list[str],
    choices: Choices,
) -> Launch:
    subject = only_tasks(_subject(sides, skill, spec), tasks)
    before, after = sides
    if isinstance(before, Model) and isinstance(after, Model):
        version = Version(subject.skill) if subject.skill else None
        arms = _arms((before.name, after.name), (version, version))
        return draft("compare", subject, choices, arms, (before.name, after.name))
    labels, skills = zip(*(_version(side, subject) for side in sides), strict=True)
    return draft("compare", subject, choices, _arms(labels, tuple(map(Version, skills))))


def _side(store: Store, text: str, skill: Path | None) -> Side:
    if Path(text).exists():
        return Path(text)
    if text.partition(":")[0] in (*BACKENDS, *ALIASES):
        return Model(text)
    stored = store.matches("run", text) or store.matches("version", text)
    if is_revision(text, skill):
        if stored:
            raise BadInput(f"{text!r} is a stored id and a git revision. Type more of it.")
        return Revision(text)
    if not stored:
        raise BadInput(
            f"{text!r} is not a file, a backend, a git revision, or a run or version that is "
            f"stored in {store.runs_dir}."
        )
    noun, identity = identify(store, text, "run", "version")
    return store.run(identity) if noun == "run" else store.skill(identity)


def _subject(sides: tuple[Side, Side], skill: Path | None, spec: Path | None) -> Subject:
    paths = [side for side in reversed(sides) if isinstance(side, Path)]
    paths += [Path(p) for s in sides if isinstance(s, Revision) if (p := s.name.partition(":")[2])]
    if skill:
        return resolve(skill, spec)
    if spec and not paths:
        return resolve(spec)
    if not paths:
        raise BadInput("Say which skill to run, with --skill PATH.")
    try:
        return resolve(paths[0], spec)
    except NoSuite:
        return resolve(paths[-1], spec)


def _version(side: Side, subject: Subject) -> tuple[str, Skill]:
    match side:
        case Skill():
            return side.id[:8], side
        case Path():
            return str(side), resolve(side, Path(subject.suite.path)).require_skill()
        case Revision() if subject.skill_path:
            commit = side.name.partition(":")[0]
            return side.name, skill_at(commit, subject.skill_path, subject.require_skill())
    raise BadInput("Compare two of a kind: two runs, two versions of a skill, or two models.")


def _arms(labels: tuple[str, ...], versions: tuple[Version | None, ...]) -> tuple[Arm, ...]:
    distinct = labels if labels[0] != labels[1] else (f"{labels[0]} (A)", f"{labels[1]} (B)")
    return tuple(map(Arm, distinct, versions))


def _demand(task: Task) -> Task:
    assertion = task.assertion and replace(task.assertion, file="")
    return replace(task, assertion=assertion, holdout=False, drafted=False)


def _score(store: Store, run: Run) -> Score:
    ending = store.ending(run.id)
    if ending is None:
        raise BadInput(f"Run {run.id} has not finished. Finish it: caliper-opt resume {run.id}")
    if not isinstance(ending.result, Measurement):
        raise BadInput(f"Run {run.id} is a search. Compare two of its versions, or two `run`s.")
    return replace(ending.result.scores[-1], label=f"run {run.id[:8]}")


def _latest_measurement(store: Store, like: Run | None = None) -> Run:
    for run in reversed(store.runs()):
        alike = like is None or (run.id != like.id and run.skill_name == like.skill_name)
        if run.kind == "run" and alike and store.ending(run.id):
            return run
    raise BadInput(f"{store.runs_dir} has no two finished `run`s of one skill. Name A and B.")
