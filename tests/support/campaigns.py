"""Drive a scheduler on a simulated clock, with an agent and a proposer that are functions."""

import heapq
import itertools
import random
from dataclasses import dataclass, field

from caliper_opt.records.evidence import Decision, Plan
from caliper_opt.records.proposals import Brief, VettedProposal
from caliper_opt.records.runs import SearchOptions
from caliper_opt.records.scheduling import Room
from caliper_opt.records.skills import Edit
from caliper_opt.records.tasks import Task
from caliper_opt.records.trials import Trial, TrialOrder
from caliper_opt.search.campaign import Campaign
from caliper_opt.skill.editor import Editor
from caliper_opt.skill.loading import skill_from_text

SKILL = "---\nname: demo\ndescription: Does a demo job.\n---\n\nBe brief.\n"
ids = (f"id{number}" for number in itertools.count())


def make_tasks(count):
    return [Task(f"t{n}", f"Please handle request number {n} of the batch") for n in range(count)]


def trial_of(order, status, model="", final=True):
    version = order.version
    return Trial(
        next(ids),
        version and version.skill.id,
        version.edits if version else (),
        order.task,
        order.phase,
        status,
        "wrong" if status == "fail" else "",
        order.arm,
        order.slot,
        final,
        model=model,
    )


def inert_edits(brief):
    return [Edit("", f"Remark {next(ids)}.\n", [failure.task]) for failure in brief.failures[:3]]


@dataclass
class Simulation:
    """`rate(text, task)` is a true pass rate, or None for an error. `propose` returns edits."""

    rate: object
    propose: object = inert_edits
    tasks: list = field(default_factory=lambda: make_tasks(5))
    budget: float = 300
    options: SearchOptions = SearchOptions()
    skill: str = SKILL
    workers: int = 1
    proposal_seconds: float = 3
    records: list = field(default_factory=list)  # given ones are replayed first

    def __post_init__(self):
        self.editor = Editor(skill_from_text(self.skill), self.tasks, self.options)
        self.campaign = Campaign(self.editor, self.tasks, self.options, may_omit_skill=True)
        self.dice = random.Random(self.options.seed)
        self.briefs, self.versions = [], []
        self.busy = self.now = 0.0
        for record in self.records:
            self.campaign.tell(record)
        self.started = len(self.of(Trial))

    def run(self):
        flying = []
        while True:
            room = Room(self.budget - self.started, 0, self.workers)
            step = self.campaign.ask(room) if len(flying) < self.workers else None
            if isinstance(step, TrialOrder | Brief):
                seconds, record = self._work(step)
                self.busy += seconds
                heapq.heappush(flying, (self.now + seconds, record.id, record))
            elif step:
                self._store(step)
            elif flying:
                self.now, _, record = heapq.heappop(flying)
                self._store(record)
            else:
                assert self.started <= self.budget
                self.conclusion = self.campaign.conclusion()
                return self

    def of(self, kind):
        return [record for record in self.records if isinstance(record, kind)]

    @property
    def plan(self):
        [plan] = self.of(Plan)
        return plan

    @property
    def kept(self):
        return [decision for decision in self.of(Decision) if decision.kept]

    @property
    def best(self):
        return self.conclusion.best.skill.text

    def _work(self, step):
        if isinstance(step, Brief):
            self.briefs.append(step)
            edits = tuple(self.editor.vet(step.version, e, next(ids)) for e in self.propose(step))
            shown = tuple(failure.trial for failure in step.failures)
            return self.proposal_seconds, VettedProposal(next(ids), step.version, shown, edits)
        self.started += 1
        self.versions.append(step.version)
        rate = self.rate(step.version.skill.text if step.version else "", step.task)
        status = "error" if rate is None else "pass" if self.dice.random() < rate else "fail"
        return self.dice.uniform(0.18, 1.8), trial_of(step, status)

    def _store(self, record):
        self.records.append(record)
        self.campaign.tell(record)
