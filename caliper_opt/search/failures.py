"""Recent failures, and which of them the proposer should see."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from caliper_opt.records.proposals import Failure
from caliper_opt.records.tasks import Task
from caliper_opt.records.trials import Trial
from caliper_opt.search.base import FAILURES_SHOWN
from caliper_opt.search.priors import Floats

KEPT_PER_TASK = 3
WEAKEST_SHOWN = 0.15  # as a share of the most promising failure's weight
REPEAT = 0.5  # each further failure of one task is worth this share of the one before
WEAR = 0.85  # what is left of a failure's weight after it has been shown
OUTGROWN = 0.6  # the same, for another version's failure each time that the best one passes


@dataclass
class Seen:
    trial: Trial
    relevance: float  # the chance that the best version still fails in this way


class FailureLog:
    def __init__(self, tasks: Sequence[Task]) -> None:
        self._tasks = tasks
        self._seen: list[deque[Seen]] = [deque(maxlen=KEPT_PER_TASK) for _ in tasks]
        self._passing = [""] * len(tasks)
        self.relevance = np.zeros(len(tasks))  # of each task's most telling failure

    def add(self, task: int, trial: Trial, relevance: float, is_best: bool) -> None:
        if trial.status == "pass":
            self._passing[task] = trial.id
            for seen in self._seen[task]:
                if is_best and seen.trial.edits != trial.edits:
                    seen.relevance *= OUTGROWN
        else:
            self._seen[task].appendleft(Seen(trial, relevance))
        self._update(task)

    def outdate(self, edit: str, added: bool, still_failing: Floats) -> None:
        """An edit was switched, and left each task this share of its failures."""
        for task, failures in enumerate(self._seen):
            for seen in failures:
                if (edit in seen.trial.edits) != added:
                    seen.relevance *= min(1.0, still_failing[task])
            self._update(task)

    def wear(self, shown: Sequence[str]) -> None:
        for task, failures in enumerate(self._seen):
            for seen in failures:
                if seen.trial.id in shown:
                    seen.relevance *= WEAR
                    self._update(task)

    def choose(self, promise: Floats) -> tuple[Failure, ...]:
        """The most useful first. `promise` is what there is to gain on each task."""
        weighed = []
        for task in np.argsort(-promise * self.relevance, kind="stable")[:FAILURES_SHOWN]:
            ranked = sorted(self._seen[task], key=lambda seen: -seen.relevance)
            weighed += [
                (promise[task] * seen.relevance * REPEAT**rank, task, seen.trial)
                for rank, seen in enumerate(ranked)
            ]
        weighed.sort(key=lambda each: -each[0])
        return tuple(
            Failure(trial.task, trial.feedback, self._tasks[t].prompt, trial.id, self._passing[t])
            for weight, t, trial in weighed[:FAILURES_SHOWN]
            if weight > WEAKEST_SHOWN * weighed[0][0]
        )

    def _update(self, task: int) -> None:
        self.relevance[task] = max((seen.relevance for seen in self._seen[task]), default=0.0)
