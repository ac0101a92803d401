"""A proposer with a scripted model, and made-up trials to show it."""

import json

from caliper_opt.models.base import Message, Reply
from caliper_opt.prompts import load_prompts
from caliper_opt.proposer.proposer import Proposer
from caliper_opt.records.engines import Usage
from caliper_opt.records.proposals import Brief, Failure
from caliper_opt.records.runs import SearchOptions
from caliper_opt.records.skills import File, Skill
from caliper_opt.records.tasks import Task
from caliper_opt.records.trials import Check, Episode, Step, TrialResult
from caliper_opt.skill.editor import Editor

TEXT = "---\nname: labels\ndescription: Labels parcels.\n---\n\nWrite the label.\n\nBe brief.\n"
CITIES = ("Oslo", "Lima", "Pune", "Cork", "Nice", "Graz", "Baku", "Kobe")
TASKS = tuple(Task(city.lower(), f"Label the heavy parcel that goes to {city}.") for city in CITIES)


def skill(text=TEXT, name="labels", files=()):
    contents = {"SKILL.md": text, **dict(files)}
    return Skill(name, tuple(File(path, data.encode()) for path, data in contents.items()))


def failed(answer="a wrong label", message="it lacks the code", kind="assert", **episode):
    episode.setdefault("steps", (Step("assistant", answer),))
    return TrialResult("fail", message, Episode(answer, **episode), (Check(kind, False, message),))


def passed(answer):
    return TrialResult("pass", episode=Episode(answer, (Step("assistant", answer),)))


class Bench:
    """It is the proposer's model too, and keeps the queries."""

    def __init__(self, reply, small=False, original=None, tasks=TASKS, cut_off=False, **options):
        self.small, self.queries = small, []
        self._reply = reply if isinstance(reply, str) else json.dumps(reply)
        self._cut_off, self._results = cut_off, {}
        self.editor = Editor(original or skill(), tasks, SearchOptions())
        look_up = self._results.__getitem__
        self._proposer = Proposer(self, load_prompts(), self.editor, tasks, look_up, **options)

    def complete(self, query):
        self.queries.append(query)
        return Reply(Message("assistant", self._reply), Usage(cost=0.25), "scripted", self._cut_off)

    def propose(self, failures=None, passes=(), max_edits=4, version=None, **brief):
        failures = {"oslo": failed()} if failures is None else failures
        self._results |= failures | {f"+{task}": result for task, result in dict(passes).items()}
        shown = tuple(
            Failure(task, result.feedback, "", task, f"+{task}" if task in passes else "")
            for task, result in failures.items()
        )
        version = version or self.editor.original
        return self._proposer.propose(Brief(version, shown, max_edits, **brief))

    def after(self, edit):
        """The version with this edit, which must pass the guards."""
        vetted = self.editor.vet(self.editor.original, edit, "e")
        assert not vetted.problem
        return self.editor.compose([vetted])
