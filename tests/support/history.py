"""Runs written to a real store by hand, so that a test knows exactly what they hold."""

import json
import secrets
import time
from dataclasses import dataclass, field, replace
from pathlib import Path

from typer.testing import CliRunner

from caliper_opt.cli.history import app
from caliper_opt.records.engines import Engine, Prompts
from caliper_opt.records.evidence import (
    Arm,
    Conclusion,
    Decision,
    Measurement,
    PairedCounts,
    Plan,
    Tally,
)
from caliper_opt.records.proposals import VettedProposal
from caliper_opt.records.runs import Ending, Run, Settings, Snapshot, Spend
from caliper_opt.records.skills import Edit, Version, VettedEdit
from caliper_opt.records.tasks import Suite, Task
from caliper_opt.records.trials import Check, Episode, Step, Trial, TrialResult
from caliper_opt.skill.edits import apply_edits
from caliper_opt.skill.loading import load_skill
from caliper_opt.stats.scores import difference, score
from caliper_opt.store.store import Store

SKILL = """\
---
name: dates
description: Rewrites dates.
---
# Dates

Read the note.
Find each date.
Keep the order.
Be brief.

## Output

One date on each line.
"""
ISO = Edit("Find each date.", "Find each date.\nWrite it as YYYY-MM-DD.", ("iso",), "Formats vary.")
POLITE = Edit("Be brief.", "Be brief and polite.", ("iso",), "Tone may matter.")
NO_PROSE = Edit("", "\nAdd no prose.\n", ("iso",), "Answers have a preamble.")
HOSTILE = (
    "[bold red]x[/nope] :smile: \x1b]0;title\x07\x1b[2J\0\ud800 ]]> | ``` ![i](http://x.test/i) "
    "@team </script></pre><img src=x onerror=window.hacked=1> {{7*7}} $\\frac{$"
)
ENGINE = Engine("claude-api", "a-model")


def new_id():
    return secrets.token_hex(6)


def make_skill(project: Path, text: str = SKILL) -> Path:
    file = project / "skills" / "dates" / "SKILL.md"
    file.parent.mkdir(parents=True)
    file.write_bytes(text.encode())
    return file


@dataclass
class Recording:
    """One run of the skill as it is on disk now."""

    store: Store
    skill_file: Path
    kind: str = "improve"
    tasks: tuple[str, ...] = ("iso", "order", "leap")
    feedback: str = "line 1: assert answer == '2024-03-01'"
    trials: list[Trial] = field(default_factory=list)
    edits: list[str] = field(default_factory=list)

    def __post_init__(self):
        skill = load_skill(self.skill_file)
        self.original = self.best = Version(skill)
        settings = Settings((ENGINE,), ENGINE, ENGINE)
        path = str(self.skill_file)
        self.run = Run(new_id(), self.kind, time.time(), skill.name, path, "", skill.id, settings)
        suite = Suite("", tuple(Task(name, f"Do {name}.") for name in self.tasks))
        self.store.start(self.run, Snapshot(suite, skill, (), Prompts({"judge": "Grade it."})))

    def trial(self, task, passed, version, phase="search", arm=0, answer=""):
        status, feedback = ("pass", "") if passed else ("fail", self.feedback)
        answer = answer or ("2024-03-01" if passed else f"1 March. {feedback}")
        identity, edits = (version.skill.id, version.edits) if version else (None, ())
        trial = Trial(new_id(), identity, edits, task, phase, status, feedback, arm, cost=0.01)
        episode = Episode(answer, (Step("tool_call", '{"path": "note.txt"}', "read"),))
        result = TrialResult(status, feedback, episode, (Check("assert", passed, feedback),))
        self.store.add_trial(self.run.id, trial, result, version)
        self.trials.append(trial)
        return trial

    def propose(self, edit, problem="", warnings=()):
        failure = self.trial(self.tasks[0], False, self.best)
        vetted = VettedEdit(new_id(), edit, problem, warnings=warnings)
        proposal = VettedProposal(new_id(), self.best, (failure.id,), (vetted,), 0.05)
        self.store.add(self.run.id, replace(proposal, prompt="Mend it.", reply="{}"))
        self.edits.append(vetted.id)
        return vetted.id

    def judge(self, edit, kept, warnings=()):
        identity = self.propose(edit, warnings=warnings)
        trying = Version(apply_edits(self.best.skill, [edit]), (*self.best.edits, identity))
        self.trial(self.tasks[0], kept, trying)
        counts = (PairedCounts(self.tasks[0], Tally(1, 3), Tally(4, 0) if kept else Tally(0, 4)),)
        estimate, after = (0.25, trying) if kept else (-0.05, self.best)
        reason, interval = "ahead" if kept else "not ahead", (estimate - 0.1, estimate + 0.1)
        decision = Decision((identity,), kept, reason, counts, estimate, interval, self.best, after)
        self.store.add(self.run.id, decision)
        self.best = after
        return identity

    def conclude(self, verdict="improved", **fields):
        """The first task rises, the second falls, and the rest never pass."""
        arms = (Arm("original", self.original), Arm("candidate", self.best))
        counts = self._play("confirm", arms)
        found = Conclusion(verdict, "untested", "A reason.", self.original, self.best, 0.2)
        found = replace(found, **{"interval": (0.096, 0.304), "counts": counts, **fields})
        return self._end(found)

    def measure(self):
        arms = (Arm("baseline", None), Arm("skill", self.original))
        counts = self._play("measure", arms)
        scores = (
            score("baseline", None, {pair.task: pair.before for pair in counts}, 3),
            score("skill", self.run.original, {pair.task: pair.after for pair in counts}, 3),
        )
        return self._end(Measurement(scores, (difference("baseline", "skill", counts),)))

    def _play(self, phase, arms):
        slots = tuple((task, arm) for task in self.tasks for _ in range(3) for arm in (0, 1))
        self.store.add(self.run.id, Plan(phase, arms, slots))
        passes = dict(zip(self.tasks, [(0, 3), (3, 2)], strict=False))
        counts = []
        for task in self.tasks:
            sides = passes.get(task, (0, 0))
            for attempt, arm in ((attempt, arm) for attempt in range(3) for arm in (0, 1)):
                self.trial(task, attempt < sides[arm], arms[arm].version, phase, arm)
            counts.append(PairedCounts(task, *(Tally(n, 3 - n) for n in sides)))
        return tuple(counts)

    def _end(self, result):
        spend = Spend(len(self.trials), 0, len(self.edits), 0.01 * len(self.trials), 75.0)
        self.ending = Ending(result, spend)
        self.store.add(self.run.id, self.ending)
        return self


def improve(store, skill_file, *kept, verdict="improved"):
    recording = Recording(store, skill_file)
    for edit in kept:
        recording.judge(edit, kept=True)
    return recording.conclude(verdict)


def invoke(*words):
    """The output of one of the history commands, run in this process."""
    result = CliRunner().invoke(app, words, catch_exceptions=False, env={"COLUMNS": "80"})
    assert result.exit_code == 0, result.output
    return result.stdout


class Workspace:
    """A project with one skill."""

    def __init__(self, root):
        self.root = root
        self.file = make_skill(root)
        self.store = Store(root / "runs")

    def improve(self, *kept, verdict="improved"):
        return improve(self.store, self.file, *kept, verdict=verdict)

    def edit(self, old, new):
        text = self.file.read_bytes()
        assert old.encode() in text
        self.file.write_bytes(text.replace(old.encode(), new.encode()))

    run = staticmethod(invoke)

    def json(self, *words):
        return json.loads(self.run(*words, "--json"))
