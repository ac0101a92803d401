"""Which tasks the search and the proposer may see."""

import hashlib
from collections.abc import Sequence

from caliper_opt.records.tasks import Task

SMALLEST_SPLIT_SUITE = 20
HELD_OUT_SHARE = 0.2


def held_out(tasks: Sequence[Task]) -> tuple[str, ...]:
    """The tasks marked `holdout`; with none marked, a fifth of a large suite.

    That fifth is chosen by name, not by seed, so that a later run does not learn from it.
    """
    suite = [task for task in tasks if not task.variant_of]
    marked = tuple(task.name for task in suite if task.holdout)
    if marked or len(suite) < SMALLEST_SPLIT_SUITE:
        return marked
    names = sorted((task.name for task in suite), key=lambda n: hashlib.sha256(n.encode()).digest())
    return tuple(sorted(names[: round(HELD_OUT_SHARE * len(suite))]))


def searched(tasks: Sequence[Task]) -> list[Task]:
    hidden = set(held_out(tasks))
    return [task for task in tasks if not task.variant_of and task.name not in hidden]
