"""What a model is asked to draft."""

from dataclasses import dataclass
from itertools import cycle, islice
from typing import Literal

from caliper_opt.records.tasks import Suite

Kind = Literal["usual", "edge", "adversarial", "trigger", "no-trigger"]
WORK: tuple[Kind, ...] = ("usual", "edge", "usual", "adversarial", "edge", "usual")
TRIGGERS: tuple[Kind, ...] = ("trigger", "no-trigger")
SMALL_SUITE = 5


@dataclass(frozen=True)
class Miss:
    """A stored trial that the skill failed."""

    prompt: str
    answer: str
    feedback: str


@dataclass(frozen=True)
class Commission:
    kinds: tuple[Kind, ...]  # one for each task
    interview: tuple[tuple[str, str], ...] = ()  # each question, and the author's answer
    misses: tuple[Miss, ...] = ()


def first_kinds(small: bool, triggers: bool) -> tuple[Kind, ...]:
    return WORK[:SMALL_SUITE] if small else WORK + TRIGGERS * 2 * triggers


def further_kinds(suite: Suite, count: int, small: bool) -> tuple[Kind, ...]:
    """The kinds that the suite has already: work, triggering or both."""
    triggers = not small and any(task.activates is not None for task in suite.tasks)
    work = not triggers or any(task.assertion or task.expect for task in suite.tasks)
    return tuple(islice(cycle(WORK[1:] * work + TRIGGERS * triggers), count))
