"""Plans, decisions and verdicts, each with the counts that it rests on."""

from dataclasses import dataclass
from typing import Literal

from caliper_opt.records.proposals import Goal
from caliper_opt.records.skills import Version

Verdict = Literal["improved", "unconfirmed", "no-gain"]
Transfer = Literal["shown", "unclear", "worse", "untested"]
Interval = tuple[float, float]


@dataclass(frozen=True)
class Tally:
    passed: int = 0
    failed: int = 0
    errors: int = 0  # attempts that were not scored, retried ones included

    @property
    def scored(self) -> int:
        return self.passed + self.failed


@dataclass(frozen=True)
class PairedCounts:
    """One task, without and with a change."""

    task: str
    before: Tally
    after: Tally


@dataclass(frozen=True)
class Decision:
    """The search keeps or drops edits. A later decision on an edit replaces an earlier one."""

    edits: tuple[str, ...]
    kept: bool
    reason: str
    counts: tuple[PairedCounts, ...]
    estimate: float  # of the effect on the suite's pass rate
    interval: Interval  # 90%
    before: Version  # the best version until this decision...
    after: Version  # ...and from it on


@dataclass(frozen=True)
class Arm:
    label: str
    version: Version | None  # None: without the skill


@dataclass(frozen=True)
class Plan:
    """Trials fixed before the first of them runs.

    Each run of `len(arms)` slots is one block: the same task once for each arm, in random order.
    In a comparison, arm 0 is "before" and arm 1 is "after".
    """

    phase: Literal["measure", "confirm"]
    arms: tuple[Arm, ...]
    slots: tuple[tuple[str, int], ...]  # task and arm
    alpha: float = 0.05  # one-sided
    held_out: tuple[str, ...] = ()  # they count in the gain, and decide `transfer`
    variants: tuple[str, ...] = ()  # they only decide `transfer`
    quoted: tuple[str, ...] = ()  # left out, because the candidate quotes them
    goal: Goal = "better"
    margin: float = 0.0  # for "shorter": how far the pass rate may fall


@dataclass(frozen=True)
class Difference:
    """One arm against another, paired by task."""

    before: str  # the arms' labels
    after: str
    counts: tuple[PairedCounts, ...]
    estimate: float | None
    interval: Interval | None  # 90%
    changed: tuple[str, ...] = ()  # tasks that differ, corrected for the number of tasks


@dataclass(frozen=True)
class Conclusion:
    verdict: Verdict
    transfer: Transfer
    reason: str  # a sentence for the user
    original: Version
    best: Version  # the original, if the search kept nothing
    gain: float | None = None  # from the confirmation's trials alone
    interval: Interval | None = None
    confidence: float = 0.9
    counts: tuple[PairedCounts, ...] = ()
    transfer_gain: float | None = None
    transfer_interval: Interval | None = None
    more_trials: int | None = None  # for "unconfirmed": the size of a test that would settle it
    quoted: tuple[str, ...] = ()
    goal: Goal = "better"
    over_no_skill: Difference | None = None  # for "shorter": advice, from a few unpaired trials


@dataclass(frozen=True)
class Score:
    """One arm of a measurement. Rates are means over tasks; None if nothing was scored."""

    label: str
    version: str | None
    tallies: tuple[tuple[str, Tally], ...]  # by task
    k: int
    pass_rate: float | None
    interval: Interval | None  # 90%
    pass_at_k: float | None
    pass_all_k: float | None


@dataclass(frozen=True)
class Measurement:
    """The result of `run` or `compare`."""

    scores: tuple[Score, ...]
    differences: tuple[Difference, ...] = ()
