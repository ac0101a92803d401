"""The columns that people query. They are copies: a replay reads only the records' JSON."""

import json
from pathlib import Path

from caliper_opt.records.evidence import Conclusion, Decision, Plan
from caliper_opt.records.proposals import VettedProposal
from caliper_opt.records.runs import Ending, Record, Run, Snapshot
from caliper_opt.records.skills import Skill, Version
from caliper_opt.records.trials import Trial, TrialResult
from caliper_opt.store.codec import Codec
from caliper_opt.store.database import Database


class RowWriter:
    """Writes the rows of one run, inside the caller's transaction."""

    def __init__(self, database: Database, codec: Codec, run_id: str) -> None:
        self._database = database
        self._codec = codec
        self._run = run_id

    def run(self, run: Run, project: Path) -> None:
        row = {
            **_columns(run, "id kind started skill_path suite_path original"),
            "skill": run.skill_name,
            "agent": ", ".join(map(str, run.settings.agents)),
            "judge": str(run.settings.judge),
            "proposer": str(run.settings.proposer),
            "project": str(project),
            "record": self._codec.encode(run),
        }
        self._database.insert("runs", row)

    def snapshot(self, snapshot: Snapshot) -> None:
        from caliper_opt.prompts import hashes  # it loads Jinja, which reading never needs

        self._insert("snapshots", record=self._codec.encode(snapshot))
        for name, digest in hashes(snapshot.prompts).items():
            self._insert("prompts", name=name, hash=digest)
        for task in snapshot.suite.tasks:
            self._insert("tasks", **_columns(task, "name prompt holdout variant_of"))
        if snapshot.skill:
            self.version(Version(snapshot.skill))

    def record(self, seq: int, record: Record) -> None:
        match record:
            case Trial():
                self.trial(seq, record, None)
            case VettedProposal():
                self._proposal(seq, record)
            case Decision():
                self._decision(seq, record)
            case Plan():
                self._plan(seq, record)
            case Ending():
                self._ending(seq, record)

    def trial(self, seq: int, trial: Trial, result: TrialResult | None) -> None:
        self._insert(
            "trials",
            seq=seq,
            **_columns(trial, "id version task phase arm status feedback"),
            **_columns(trial, "cost seconds model regraded"),
            input_tokens=result.usage.input_tokens if result else 0,
            output_tokens=result.usage.output_tokens if result else 0,
        )
        if result:
            row = {"trial": trial.id, "record": self._codec.encode(result)}
            self._database.insert("transcripts", row)

    def version(self, version: Version | None) -> str | None:
        if version is None:
            return None
        identity = version.skill.id
        sql = "select 1 from lineage where run = ? and version = ?"
        if not self._database.query(sql, self._run, identity):
            self._skill(version.skill)
            edits = json.dumps(version.edits)
            self._insert("lineage", version=identity, parent=self._parent(version), edits=edits)
        return identity

    def _best(self, version: Version) -> str | None:
        """A dropped edit and a kept one can make the same text. The kept one is its source."""
        identity = self.version(version)
        if version.edits:
            self._database.query(
                "update lineage set edits = ? where run = ? and version = ? and parent is not null",
                json.dumps(version.edits),
                self._run,
                identity,
            )
        return identity

    def _parent(self, version: Version) -> str | None:
        """The run's version with all but the last edit, or failing that its original."""
        if not version.edits:
            return None
        (row,) = self._database.query(
            "select coalesce((select version from lineage where run = ?1 and edits = ?2),"
            " (select original from runs where id = ?1))",
            self._run,
            json.dumps(version.edits[:-1]),
        )
        parent: str | None = row[0]
        return parent

    def _skill(self, skill: Skill) -> None:
        if not self._database.insert("versions", {"id": skill.id, "name": skill.name}, once=True):
            return
        for position, file in enumerate(skill.files):
            self._codec.put_file(file)
            row = {"version": skill.id, "position": position}
            self._database.insert("version_files", row | _columns(file, "path digest executable"))

    def _proposal(self, seq: int, proposal: VettedProposal) -> None:
        self._insert(
            "proposals",
            seq=seq,
            version=self.version(proposal.version),
            failures=json.dumps(proposal.failures),
            **_columns(proposal, "id cost error prompt reply"),
        )
        for vetted in proposal.edits:
            self._insert(
                "edits",
                proposal=seq,
                **_columns(vetted, "id problem"),
                **_columns(vetted.edit, "file old new why"),
                tasks=json.dumps(list(vetted.edit.tasks)),
                record=self._codec.encode(vetted),
            )

    def _decision(self, seq: int, decision: Decision) -> None:
        # Without a trial of the edit, the estimate is only what the search assumes of any edit.
        tried = any(pair.after.scored for pair in decision.counts)
        low, high = decision.interval if tried else (None, None)
        row = {
            **_columns(decision, "kept reason"),
            "estimate": decision.estimate if tried else None,
            "together": len(decision.edits),
            "before_version": self.version(decision.before),
            "after_version": self._best(decision.after),
        }
        for edit in decision.edits:
            self._insert("decisions", seq=seq, edit=edit, low=low, high=high, **row)

    def _plan(self, seq: int, plan: Plan) -> None:
        versions = [self.version(arm.version) for arm in plan.arms]
        self._insert(
            "plans",
            seq=seq,
            before_version=versions[0],
            after_version=versions[-1],
            trials=len(plan.slots),
            **_columns(plan, "phase alpha"),
        )

    def _ending(self, seq: int, ending: Ending) -> None:
        result = ending.result
        if isinstance(result, Conclusion):
            self.version(result.original)
            row = _columns(result, "verdict transfer gain") | {"best": self._best(result.best)}
            interval = result.interval
        else:
            row = {"pass_rate": result.scores[-1].pass_rate}
            interval = result.scores[-1].interval
        low, high = interval or (None, None)
        spend = _columns(ending.spend, "trials cost seconds")
        self._insert("endings", seq=seq, low=low, high=high, **row, **spend)

    def _insert(self, table: str, **row: object) -> None:
        self._database.insert(table, {"run": self._run, **row})


def _columns(record: object, names: str) -> dict[str, object]:
    return {name: getattr(record, name) for name in names.split()}
