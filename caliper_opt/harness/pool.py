"""The loop: ask the scheduler for work, run it within the budget, store it, tell the scheduler."""

import threading
import time
from dataclasses import dataclass, field

from caliper_opt.errors import CannotRun, Interrupted
from caliper_opt.harness.attempts import Attempt, ProposalAttempt, TrialAttempt
from caliper_opt.harness.budget import Budget
from caliper_opt.harness.journal import Journal
from caliper_opt.harness.retries import Retries
from caliper_opt.harness.threads import TICK, Threads
from caliper_opt.records.engines import Fault
from caliper_opt.records.proposals import Brief
from caliper_opt.records.runs import Charge, Note
from caliper_opt.records.scheduling import Scheduler
from caliper_opt.records.trials import TrialOrder

GRACE_SECONDS = 3
LONG_WAIT = 20


@dataclass
class Pool:
    """The scheduler and the budget must be listening to the journal."""

    scheduler: Scheduler
    budget: Budget
    journal: Journal
    threads: Threads
    workers: int
    stop: threading.Event = field(default_factory=threading.Event)

    def __post_init__(self) -> None:
        self._retries = Retries(self.workers)
        self._waiting: list[Attempt] = []
        self._last_fault = ""
        self._interrupted = False

    def interrupt(self) -> None:
        """Safe in a signal handler, since it takes no lock."""
        self._interrupted = True

    def run(self) -> None:
        """Until the scheduler is done or a limit is reached. Raises Interrupted or CannotRun."""
        try:
            limit = self._loop()
        finally:
            self._wind_down()
        if limit and self._last_fault and (self._retries.in_outage or not self.budget.scored):
            raise CannotRun(f"The {limit} limit was reached while failing: {self._last_fault}")
        if limit:
            self.journal.add(Note(f"The {limit} limit was reached before all planned trials ran."))

    def _loop(self) -> str:
        """Returns the limit that ended it, if one did."""
        while not self._interrupted:
            if self.budget.seconds_left <= 0:
                return "time"
            limit = self._fill()
            if not self.threads and (limit or not self._waiting):
                return limit
            if attempt := self.threads.next_ended(self._seconds_to_wait()):
                self._settle(attempt)
        raise Interrupted("Interrupted.")

    def _fill(self) -> str:
        """Start work until none is ready. Returns the limit that is in the way, if one is."""
        while len(self.threads) < self._retries.concurrency and (attempt := self._next_attempt()):
            limit = self.budget.obstacle(attempt.kind)
            if not limit:
                self._start(attempt)
            elif isinstance(attempt, ProposalAttempt) and not self.threads:
                self._decline(attempt, limit)
            else:
                return limit
        return ""

    def _next_attempt(self) -> Attempt | None:
        now = time.time()
        attempt = next((each for each in self._waiting if each.not_before <= now), None)
        if attempt is None and len(self._waiting) <= self.workers and (attempt := self._ask()):
            self._waiting.append(attempt)
        return attempt if now >= self._retries.paused_until else None

    def _ask(self) -> Attempt | None:
        while step := self.scheduler.ask(self.budget.room(self.workers, len(self._waiting))):
            if isinstance(step, TrialOrder):
                return TrialAttempt(step, self.journal.unjudged(step))
            if isinstance(step, Brief):
                return ProposalAttempt(step)
            self.journal.add(step)
        return None

    def _start(self, attempt: Attempt) -> None:
        self._waiting.remove(attempt)
        estimate = self.budget.estimate(attempt.kind)
        self.journal.add(Charge(attempt.id, attempt.kind, estimate, self.budget.elapsed))
        self.threads.start(attempt)

    def _decline(self, attempt: ProposalAttempt, limit: str) -> None:
        """What is left may still pay for trials, so this does not end the run."""
        self._waiting.remove(attempt)
        attempt.fault = Fault("task", f"The {limit} limit leaves no room for a proposal.")
        self.journal.add(attempt.record(final=True))

    def _seconds_to_wait(self) -> float:
        now = time.time()
        due = [max(each.not_before, self._retries.paused_until) - now for each in self._waiting]
        return min(self.budget.seconds_left, TICK, *(wait for wait in due if wait > 0))

    def _settle(self, attempt: Attempt) -> None:
        for role in attempt.successes:
            self._retries.succeeded(*role)
        if attempt.fault is None:
            self._store(attempt, final=True)
            return
        self._last_fault = attempt.fault.message
        delay: float | None = 0.0
        try:
            delay = self._retries.failed(*attempt.culprit, attempt.fault, self.budget.seconds_left)
        finally:
            self._store(attempt, final=delay is None)
        if delay is not None:
            self._waiting.append(attempt.again(time.time() + delay))
            if delay > LONG_WAIT:
                until = time.strftime("%H:%M:%S", time.localtime(time.time() + delay))
                self.journal.add(Note(f"Waiting until {until}: {attempt.fault.message}"))

    def _store(self, attempt: Attempt, final: bool) -> None:
        if isinstance(attempt, TrialAttempt):
            self.journal.add_trial(attempt.record(final), attempt.result, attempt.order.version)
        else:
            self.journal.add(attempt.record(final))

    def _wind_down(self) -> None:
        """End the work in flight, and keep whatever of it has finished."""
        self.stop.set()
        self.threads.disturb()
        deadline = time.monotonic() + GRACE_SECONDS
        while self.threads and time.monotonic() < deadline:
            if attempt := self.threads.next_ended():
                self._store(attempt, final=attempt.fault is None)
        self.budget.write_off()
