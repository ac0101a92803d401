"""What a run has spent, and what its limits still allow."""

import math
import time
from collections import deque
from statistics import fmean
from typing import Literal

from caliper_opt.harness.prices import Prices
from caliper_opt.records.evidence import Plan
from caliper_opt.records.proposals import VettedProposal
from caliper_opt.records.runs import Charge, Limits, Record, Spend
from caliper_opt.records.scheduling import Room
from caliper_opt.records.trials import Trial

WorkKind = Literal["trial", "judge", "proposal"]

DEFAULT_TRIALS = 400
DEFAULT_COST = 20.0
UNBOUNDED = 1e9
# Work in flight is allowed to cost this many times the dearest of its kind so far. While none
# costs more than that, only the last piece to start can overshoot the cap.
HEADROOM = 3
# The first trials to end are the cheap ones, so one in flight is also allowed this many times the
# mean, over the square root of the number seen.
SURPRISE = 30
UNSEEN_PROPOSAL_IN_TRIALS = 10
TIME_SAFETY = 0.85
LONGEST_HOLD_UP = 600  # worker-seconds between two scored trials; more is an outage, not the pace
FAILING = 6  # faults in a row that show an outage


class Budget:
    """A function of the records told, and the clock."""

    def __init__(self, limits: Limits, trials_if_free: int | None = None) -> None:
        """`trials_if_free` bounds a run whose only limit is a cost, when trials cost nothing."""
        self.limits = limits
        self._trials_if_free = trials_if_free
        self.plan: Plan | None = None
        self.slots_done = 0
        self.awaits_first_proposal = False
        self._trial = Prices()
        self._proposal = Prices()
        self._trial_seconds: deque[float] = deque(maxlen=50)
        self._proposal_seconds: deque[float] = deque(maxlen=5)
        self._held_up = 0.0  # worker-seconds lost to faults since the last scored trial...
        self._wasted = 0.0  # ...and before it
        self._slowest_error = 0.0
        self._in_flight: dict[str, Charge] = {}
        self._started = 0
        self._errors = 0
        self._settled = 0.0
        self._lost_unpriced = 0  # trials that started before any price was known
        self._elapsed_before = 0.0
        self._since: float | None = None

    def tell(self, record: Record) -> None:
        match record:
            case Charge(kind="other"):
                self._settled += record.cost
                self._elapsed_at_least(record.elapsed)
            case Charge():
                self._in_flight[record.id] = record
                self._started += record.kind == "trial"
                if record.kind == "proposal":
                    self.awaits_first_proposal = not self._proposal.finished
                self._elapsed_at_least(record.elapsed)
            case Trial():
                self._settle(record)
                self._tell_trial(record)
            case VettedProposal() if record.id in self._in_flight:
                self._settle(record)
                self._proposal.add(record, record.error or None)
                self._proposal_seconds.append(record.seconds)
                self.awaits_first_proposal = False
            case Plan():
                self.plan, self.slots_done = record, 0

    def hold_up(self, worker_seconds: float) -> None:
        """Time that workers lost to a fault, so that the plan goes by the real pace."""
        self._held_up += worker_seconds

    def start_clock(self) -> None:
        self.write_off()
        self._since = time.monotonic()

    def write_off(self) -> None:
        """Count work that will never report back at its estimate."""
        for charge in self._in_flight.values():
            self._settled += charge.cost
            self._lost_unpriced += charge.kind == "trial" and not charge.cost
        self._in_flight.clear()

    @property
    def elapsed(self) -> float:
        return self._elapsed_before + (time.monotonic() - self._since if self._since else 0)

    @property
    def seconds_left(self) -> float:
        seconds, until = self.limits.seconds, self.limits.until
        return min(
            math.inf if seconds is None else seconds - self.elapsed,
            math.inf if until is None else until - time.time(),
        )

    @property
    def spend(self) -> Spend:
        return Spend(self._started, self._errors, self._proposal.attempts, self._cost, self.elapsed)

    @property
    def scored(self) -> int:
        return self._trial.finished

    @property
    def trial_cost(self) -> float:
        return self._trial.mean

    @property
    def trial_seconds(self) -> float:
        return fmean(self._trial_seconds) if self._trial_seconds else 0.0

    @property
    def failure(self) -> str:
        """The last fault of the trials or proposals, if they are failing or have never worked."""
        for prices in (self._trial, self._proposal):
            if prices.faults >= FAILING or (prices.attempts and not prices.finished):
                return prices.last_fault or "no reason was given."
        return ""

    def estimate(self, kind: WorkKind) -> float:
        """What one more piece of work may cost."""
        if kind != "proposal":
            return self._trial.dearest
        if self._proposal.finished:
            return self._proposal.dearest
        return max(self._proposal.dearest, UNSEEN_PROPOSAL_IN_TRIALS * self._trial.mean)

    def obstacle(self, kind: WorkKind) -> str:
        """The limit that keeps such work from starting now; empty if none does."""
        if kind == "trial" and self._started >= self._trial_limit:
            return "trial"
        if self.limits.cost is not None and not self._affords(kind, self.limits.cost):
            return "cost"
        left = self.seconds_left
        return "time" if left < math.inf and left <= self.trial_seconds else ""

    def room(self, workers: int, waiting: int = 0) -> Room:
        """`waiting` counts work that has been asked for and has not started."""
        attempts_per_trial = (self._trial.attempts + 10) / (self._trial.finished + 10)
        trials = (self._trial_limit - self._started) / attempts_per_trial
        tightest, proposal_price = min(
            (trials, 0.0), self._room_in_cost(), self._room_in_time(workers)
        )
        return Room(max(tightest - waiting, 0.0), proposal_price, workers)

    def trials_within(self, limits: Limits, workers: int) -> float:
        """How many trials a new run's limits would pay for, at this run's prices."""
        fresh = Budget(limits)
        fresh._trial, fresh._trial_seconds = self._trial, self._trial_seconds
        fresh._wasted = self._wasted
        return fresh.room(workers).trials

    @property
    def _cost(self) -> float:
        return self._settled + self._lost_unpriced * self._trial.mean

    @property
    def _trial_limit(self) -> float:
        if self.limits.trials is not None:
            return self.limits.trials
        untimed = self.limits.seconds is None and self.limits.until is None
        if self._trials_if_free and untimed and self._trial.finished and not self._trial.total:
            return self._trials_if_free
        return UNBOUNDED

    def _affords(self, kind: WorkKind, cap: float) -> bool:
        flying = self._in_flight.values()
        prices = self._proposal if kind == "proposal" else self._trial
        alike = sum((c.kind == "proposal") == (kind == "proposal") for c in flying)
        if alike > prices.finished:  # start slowly, until it is known what such work costs
            return False
        now = self.elapsed
        held = sum(self._held_for(charge, now) for charge in flying)
        return self._cost + held + self.estimate(kind) <= cap

    def _held_for(self, charge: Charge, now: float) -> float:
        """Dear work is slow to report, so work that outlasts all before it is priced by its age."""
        if charge.kind == "proposal":
            prices, held = self._proposal, HEADROOM * self.estimate("proposal")
        else:
            prices = self._trial
            surprise = SURPRISE * prices.mean / math.sqrt(max(prices.finished, 1))
            held = max(HEADROOM * prices.dearest, surprise)
        return held * max((now - charge.elapsed) / prices.longest, 1) if prices.longest else held

    def _room_in_cost(self) -> tuple[float, float]:
        price = self._trial.cautious
        if self.limits.cost is None or not price:
            return UNBOUNDED, 0.0
        flying = self._in_flight.values()
        held = sum(c.cost if c.kind == "proposal" else price for c in flying)
        last_trial = max(self._trial.dearest - price, 0)
        left = self.limits.cost - self._cost - held - last_trial
        return left / price, self._proposal.cautious / price

    def _room_in_time(self, workers: int) -> tuple[float, float]:
        left = self.seconds_left
        if left == math.inf or not (seconds := self.trial_seconds):
            return UNBOUNDED, 0.0
        usable = TIME_SAFETY * (left - max(self._slowest_error, *self._trial_seconds))
        proposing = fmean(self._proposal_seconds) if self._proposal_seconds else 0.0
        seconds += self._wasted / self.scored
        return usable * workers / seconds - len(self._in_flight), proposing / seconds

    def _tell_trial(self, trial: Trial) -> None:
        failed = trial.status == "error"
        self._trial.add(trial, trial.feedback if failed else None)
        self._errors += failed
        self.slots_done += trial.final and trial.slot is not None
        if failed or trial.regraded:
            self.hold_up(trial.seconds)
            self._slowest_error = max(self._slowest_error, trial.seconds)
        else:
            self._trial_seconds.append(trial.seconds)
            self._wasted += min(self._held_up, LONGEST_HOLD_UP)
            self._held_up = 0.0

    def _settle(self, record: Trial | VettedProposal) -> None:
        self._settled += record.cost
        if charge := self._in_flight.pop(record.id, None):
            self._elapsed_at_least(charge.elapsed + record.seconds)

    def _elapsed_at_least(self, seconds: float) -> None:
        if self._since is None:
            self._elapsed_before = max(self._elapsed_before, seconds)
