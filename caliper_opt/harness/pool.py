"""The loop: ask the scheduler for work, run it within the budget, store it, tell the scheduler."""

import threading
import time
from dataclasses import dataclass, field

from caliper_opt.errors import CannotRun, Interrupted
from caliper_opt.harness.attempts import Attempt, ProposalAttempt, TrialAttempt
from caliper_opt.harness.budget import UNBOUNDED, Budget
from caliper_opt.harness.journal import Journal
from caliper_opt.harness.retries import Retries
from caliper_opt.harness.threads import SUSPENDED, TICK, Threads
from caliper_opt.records.engines import Fault
from caliper_opt.records.proposals import Brief
from caliper_opt.records.runs import Charge, Note
from caliper_opt.records.scheduling import Room, Scheduler
from caliper_opt.records.trials import TrialOrder

GRACE_SECONDS = 3
LONG_WAIT = 20
ENOUGH = 0.8  # of a plan, for an answer whatever became of the rest
LARGER = {"cost": "--max-cost", "trial": "--max-trials", "time": "--until or --max-time"}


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
        self._interrupted = False
        self._declined_for = ""

    def interrupt(self) -> None:
        """Safe in a signal handler, since it takes no lock."""
        self._interrupted = True
        self.threads.disturb()  # a shutdown signals the agents too

    def run(self) -> None:
        """Until the scheduler is done or a limit is reached. Raises Interrupted or CannotRun."""
        expired = self.budget.seconds_left <= 0
        try:
            limit = self._loop()
            expired |= self.budget.seconds_left < -2 * SUSPENDED
        finally:
            self._wind_down()
        plan, done = self.budget.plan, self.budget.slots_done
        if not (plan and done >= ENOUGH * len(plan.slots)):
            limit = limit or self.budget.obstacle("trial") or self._declined_for
            self._require_fair_end(limit, expired)
        if plan and done < len(plan.slots):
            part = f"{done} of {len(plan.slots)} planned trials"
            self.journal.add(Note(f"The {limit} limit was reached after {part}.", "warning"))

    def _require_fair_end(self, limit: str, expired: bool) -> None:
        """A run that never had its chance stops, where an ending would say "no gain" for good."""
        if not limit:
            return
        if failure := self.budget.failure:
            why = f"was reached while failing: {failure}"
        elif not self.budget.scored:
            why = "was reached before any trial was scored."
        elif limit == "time" and self.budget.awaits_first_proposal:
            why = "was reached before the proposer had answered."
        elif expired:
            why = "passed while the run was stopped or the machine slept."
        else:
            return
        raise CannotRun(f"The {limit} limit {why}\nIt needs a new {LARGER[limit]}.")

    def _loop(self) -> str:
        """Returns the limit that ended it, if one did."""
        while not self._interrupted:
            if self.budget.seconds_left <= 0:
                return "time"
            limit = self._fill()
            if not self.threads and (limit or not self._waiting):
                return limit
            if attempt := self._wait():
                self._settle(attempt)
        raise Interrupted("Interrupted.")

    def _wait(self) -> Attempt | None:
        allowed = self._retries.concurrency if time.time() >= self._retries.paused_until else 0
        held_back, began = self.workers - max(allowed, len(self.threads)), time.monotonic()
        attempt = self.threads.next_ended(self._seconds_to_wait())
        self.budget.hold_up(held_back * (time.monotonic() - began))
        return attempt

    def _fill(self) -> str:
        """Start work until none is ready. Returns the limit that is in the way, if one is."""
        while len(self.threads) < self._retries.concurrency and (attempt := self._next_attempt()):
            limit = self.budget.obstacle(attempt.kind)
            if not limit:
                self._start(attempt)
            elif isinstance(attempt, ProposalAttempt) and not self.threads:
                self._decline(attempt, limit)
            elif limit == "trial" and any(each.kind == "judge" for each in self._waiting):
                self._waiting.sort(key=lambda each: each.kind != "judge")  # these are paid for
                return ""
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
        while step := self.scheduler.ask(self._room()):
            if isinstance(step, TrialOrder):
                return TrialAttempt(step, self.journal.unjudged(step))
            if isinstance(step, Brief):
                return ProposalAttempt(step)
            self.journal.add(step)
        return None

    def _room(self) -> Room:
        """A plan has been sized already, and goes on until a limit is really in the way."""
        if self.budget.plan:
            return Room(UNBOUNDED, 0.0, self.workers)
        return self.budget.room(self.workers, len(self._waiting))

    def _start(self, attempt: Attempt) -> None:
        self._waiting.remove(attempt)
        estimate = self.budget.estimate(attempt.kind)
        self.journal.add(Charge(attempt.id, attempt.kind, estimate, self.budget.elapsed))
        self.threads.start(attempt)

    def _decline(self, attempt: ProposalAttempt, limit: str) -> None:
        """What is left may still pay for trials, so this does not end the run."""
        self._waiting.remove(attempt)
        attempt.fault = Fault("task", f"The {limit} limit left no room for a further proposal.")
        self.journal.add(attempt.record(final=True))
        if not self._declined_for:
            self._declined_for = limit
            self.journal.add(Note(attempt.fault.message, "warning"))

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
        self.threads.close()
        deadline = time.monotonic() + GRACE_SECONDS
        while self.threads and time.monotonic() < deadline:
            if attempt := self.threads.next_ended():
                self._store(attempt, final=attempt.fault is None)
        self.budget.write_off()
