"""The one retry layer: what a fault means for its piece of work, for the pace, and for the run."""

import math
import random
import time
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field

from caliper_opt.errors import CannotRun
from caliper_opt.harness.budget import WorkKind
from caliper_opt.records.engines import Fault

ROLES = {"trial": "agent", "judge": "judge", "proposal": "proposer"}
# Faults in a row after which one piece of work is given up...
ATTEMPTS = {"trial": 12, "judge": 8, "proposal": 8}
TASK_ATTEMPTS = 3
# ...and after which the run stops. An agent that has worked gets OUTAGE_SECONDS as well.
STREAKS = {"trial": 12, "judge": 12, "proposal": 8}
OUTAGE_SECONDS = 120
FIRST_DELAY = 0.05
LONGEST_DELAY = 60
USAGE_LIMIT_POLL = 600


@dataclass
class Streak:
    """Faults with no success between them."""

    successes_before: int
    since: float = field(default_factory=time.monotonic)
    length: int = 0


class Retries:
    def __init__(self, workers: int) -> None:
        self.paused_until = 0.0  # Unix time, so that a sleeping laptop waits no longer
        self._workers = workers
        self._concurrency = float(workers)
        self._successes: Counter[WorkKind] = Counter()
        self._by_role: dict[WorkKind, Streak] = {}
        self._by_work: dict[Hashable, Streak] = {}
        self._has_worked: set[Hashable] = set()

    @property
    def concurrency(self) -> int:
        return int(self._concurrency)

    @property
    def in_outage(self) -> bool:
        streak = self._by_role.get("trial")
        return streak is not None and streak.length >= STREAKS["trial"] // 2

    def succeeded(self, kind: WorkKind, work: Hashable) -> None:
        self._successes[kind] += 1
        self._by_role.pop(kind, None)
        self._by_work.pop((kind, work), None)
        if kind == "trial":
            self._has_worked.add((kind, work))
        self._concurrency = min(self._workers, self._concurrency + 1 / self._concurrency)

    def failed(
        self, kind: WorkKind, work: Hashable, fault: Fault, seconds_left: float
    ) -> float | None:
        """Seconds until `work` is tried again, or None to give it up. Raises CannotRun to stop."""
        role = ROLES[kind]
        if fault.kind == "fatal":
            raise CannotRun(f"The {role} cannot run: {fault.message}")
        if fault.kind == "usage-limit" or fault.retry_after:
            return self._wait_as_told(kind, fault, seconds_left)
        if fault.kind == "throttled":
            self._slow_down()
            return self._back_off("trial", role, fault, seconds_left)
        own = self._lengthen(self._by_work.setdefault((kind, work), self._streak(kind)))
        if fault.kind == "task":
            return _delay(own) if own < TASK_ATTEMPTS else None
        if own > ATTEMPTS[kind] and self._is_singled_out(kind, work):
            return None
        return max(_delay(own), self._back_off(kind, role, fault, seconds_left))

    def _is_singled_out(self, kind: WorkKind, work: Hashable) -> bool:
        """Whether the faults look like this work's own, and not like an outage."""
        others_worked = self._successes[kind] > self._by_work[kind, work].successes_before
        return others_worked or (kind, work) not in self._has_worked

    def _wait_as_told(self, kind: WorkKind, fault: Fault, seconds_left: float) -> float:
        unknown = USAGE_LIMIT_POLL if seconds_left < math.inf else math.inf
        wait = fault.retry_after or unknown
        if wait >= seconds_left:
            when = f"for {wait / 60:.0f} minutes, past the time limit" if fault.retry_after else ""
            raise CannotRun(f"The {ROLES[kind]} is held up {when or 'for now'}: {fault.message}")
        if fault.kind != "usage-limit":
            self._slow_down()
            self._back_off("trial", ROLES[kind], fault, seconds_left)
        self._pause(wait)
        return wait

    def _back_off(self, kind: WorkKind, role: str, fault: Fault, seconds_left: float) -> float:
        streak = self._by_role.setdefault(kind, self._streak(kind))
        if self._lengthen(streak) >= STREAKS[kind] and self._is_hopeless(kind, fault, seconds_left):
            raise CannotRun(f"The {role} failed {streak.length} times in a row: {fault.message}")
        # Half, so that other work gets a turn and shows whether the provider is up.
        self._pause(_delay(streak.length) / 2)
        return _delay(streak.length) / 2

    def _is_hopeless(self, kind: WorkKind, fault: Fault, seconds_left: float) -> bool:
        if kind != "trial":
            return not self.in_outage
        if not self._successes[kind] and not fault.retry_after:
            return True
        lasted = time.monotonic() - self._by_role[kind].since
        return seconds_left == math.inf and lasted > OUTAGE_SECONDS

    def _slow_down(self) -> None:
        if time.time() >= self.paused_until:  # calls refused together count once
            self._concurrency = max(1.0, self._concurrency / 2)

    def _pause(self, seconds: float) -> None:
        self.paused_until = max(self.paused_until, time.time() + seconds)

    def _streak(self, kind: WorkKind) -> Streak:
        return Streak(self._successes[kind])

    @staticmethod
    def _lengthen(streak: Streak) -> int:
        streak.length += 1
        return streak.length


def _delay(faults: int) -> float:
    return min(FIRST_DELAY * 1.5 ** min(faults, 30), LONGEST_DELAY) * random.uniform(0.75, 1)
