"""The calls that draft tasks: one at a time, retried, and within the limits."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from caliper_opt.errors import CannotRun, Faulted, Interrupted
from caliper_opt.harness.budget import Budget
from caliper_opt.harness.pool import LONG_WAIT
from caliper_opt.harness.retries import Retries
from caliper_opt.models.base import JsonSchema, Message, Model, Query
from caliper_opt.models.structured import Shape, ask_for
from caliper_opt.records.engines import Fault
from caliper_opt.records.runs import Charge, Limits
from caliper_opt.redaction import redact

TIMEOUT = 600.0
MOST_UNREADABLE = 2  # replies in a row; more would be paid for with little hope


@dataclass
class Asker:
    model: Model
    limits: Limits
    stop: threading.Event
    charge: Callable[[float], bool] = lambda cost: True  # False ends the drafting
    say: Callable[[str], None] = lambda line: None
    attempts: int = 8  # at one question
    _retries: Retries = field(default_factory=lambda: Retries(1))
    _dearest: float = 0.0
    _may_go_on: bool = True

    def __post_init__(self) -> None:
        self.budget = Budget(self.limits)
        self.budget.start_clock()

    def ask(self, text: str, shape: type[Shape], schema: JsonSchema, max_tokens: int) -> Shape:
        """Raises CannotRun when the model or a limit allows no answer."""
        messages, unreadable, attempt = (Message("user", redact(text)),), 0, 0
        while True:
            attempt += 1
            self._require_room()
            timeout = min(TIMEOUT, self.budget.seconds_left)
            query = Query("", messages, schema=schema, max_tokens=max_tokens, timeout=timeout)
            try:
                answer, reply = ask_for(self.model, query, shape)
            except Faulted as error:
                self._pay(error.usage.cost)
                unreadable += bool(error.reply)
                if unreadable == MOST_UNREADABLE or attempt == self.attempts:
                    raise CannotRun(redact(error.fault.message)) from None
                self._wait_after(error.fault, text)
            else:
                self._pay(reply.usage.cost)
                self._retries.succeeded("proposal", text)
                return answer

    def _require_room(self) -> None:
        if self.stop.is_set():
            raise Interrupted("Interrupted.")
        cap = self.limits.cost
        if not self._may_go_on or (cap and self.budget.spend.cost + self._dearest > cap):
            raise CannotRun("The cost limit was reached.")
        if self.budget.seconds_left <= 0:
            raise CannotRun("The time limit was reached.")

    def _pay(self, cost: float) -> None:
        self.budget.tell(Charge("", "other", cost, 0.0))
        self._dearest = max(self._dearest, cost)
        self._may_go_on = self.charge(cost)

    def _wait_after(self, fault: Fault, work: str) -> None:
        fault = Fault(fault.kind, redact(fault.message), fault.retry_after)
        delay = self._retries.failed("proposal", work, fault, self.budget.seconds_left)
        if delay is None:
            raise CannotRun(fault.message)
        if delay > LONG_WAIT:
            self.say(f"Waiting {delay:.0f} seconds: {fault.message}")
        self.stop.wait(delay)
