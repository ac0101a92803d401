"""What holds for the list of tasks in every format."""

from collections.abc import Iterable

from caliper_opt.records.tasks import Task
from caliper_opt.suite import limits
from caliper_opt.suite.documents import Document, Place


def list_tasks(document: Document, placed: Iterable[tuple[Place, Task]]) -> tuple[Task, ...]:
    tasks: dict[str, Task] = {}
    for place, task in placed:
        if task.name in tasks:
            raise document.error(place, f"two tasks are called `{task.name}`. Rename one.")
        if len(tasks) == limits.TASKS:
            message = f"the suite is over the limit of {limits.TASKS:,} tasks. Split it."
            raise document.error(place, message)
        tasks[task.name] = task
    return tuple(tasks.values())
