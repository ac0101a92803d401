"""How a run's pass rate moved as its budget was spent."""

import sqlite3
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from caliper_opt.records.evidence import Tally
from caliper_opt.stats.intervals import Estimate, mean_rate

POINTS = 80  # along a whole run

Tallies = dict[str, Tally]


@dataclass(frozen=True)
class Point:
    trials: int
    cost: float
    rate: Estimate
    tasks: int  # how many the rate covers


@dataclass
class Curves:
    """The search's estimate for its best version so far, then each planned arm's running rate.

    A new best version has seldom met every task. For a task that it has not, the trials of the
    last best version that did stand in.
    """

    best: str | None
    variants: Collection[str]  # they cost, but are no part of the suite's pass rate
    search: list[Point] = field(default_factory=list)
    arms: dict[int, list[Point]] = field(default_factory=dict)
    changes: list[Point] = field(default_factory=list)  # where the best version changed
    search_tallies: Tallies = field(default_factory=dict)
    trials: int = 0
    cost: float = 0.0

    def __post_init__(self) -> None:
        self._by_version: dict[str | None, Tallies] = {}
        self._by_arm: dict[int, Tallies] = {}

    def take(self, event: sqlite3.Row) -> None:
        self.cost += event["cost"]
        if event["kind"] == "best":
            self.best = event["version"]
            self.plot()
            self.changes += self.search[-1:]
        elif event["kind"] == "trial":
            if event["phase"] != "search" and not self._by_arm:
                self.plot()
            self.trials += 1
            if event["status"] != "error" and event["task"] not in self.variants:
                self._count(event)

    def plot(self) -> None:
        if not self._by_arm:
            self.search_tallies |= self._by_version.get(self.best, {})
            self._add_point(self.search, self.search_tallies)
        for arm, tallies in self._by_arm.items():
            self._add_point(self.arms.setdefault(arm, []), tallies)

    def _count(self, trial: sqlite3.Row) -> None:
        if trial["phase"] == "search":
            tallies = self._by_version.setdefault(trial["version"], {})
        else:
            tallies = self._by_arm.setdefault(trial["arm"], {})
        task, tally = trial["task"], tallies.get(trial["task"], Tally())
        if trial["status"] == "pass":
            tallies[task] = replace(tally, passed=tally.passed + 1)
        else:
            tallies[task] = replace(tally, failed=tally.failed + 1)
        if trial["phase"] == "search" and trial["version"] == self.best:
            self.search_tallies[task] = tallies[task]

    def _add_point(self, line: list[Point], tallies: Tallies) -> None:
        if rate := mean_rate(tallies.values()):
            line.append(Point(self.trials, self.cost, rate, len(tallies)))


def follow(
    timeline: Sequence[sqlite3.Row], original: str | None, variants: Collection[str]
) -> Curves:
    curves = Curves(original, variants)
    stride = max(1, len(timeline) // POINTS)
    for index, event in enumerate(timeline, 1):
        curves.take(event)
        if index % stride == 0:
            curves.plot()
    curves.plot()
    return curves
