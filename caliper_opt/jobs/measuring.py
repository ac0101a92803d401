"""What `run` measures."""

from collections.abc import Sequence
from dataclasses import replace

from caliper_opt.errors import BadInput
from caliper_opt.jobs.choices import Choices
from caliper_opt.jobs.launching import Launch, draft
from caliper_opt.records.evidence import Arm
from caliper_opt.records.skills import Version
from caliper_opt.records.tasks import Task
from caliper_opt.suite.finding import Subject
from caliper_opt.suite.problems import suggest


def draft_run(
    subject: Subject, choices: Choices, baseline: bool = False, ablate: Sequence[str] = ()
) -> Launch:
    subject = _without(subject, ablate)
    if baseline:
        arms = (Arm("baseline", None), Arm("with skill", Version(subject.require_skill())))
        return draft("run", subject, choices, arms)
    if subject.skill:
        return draft("run", subject, choices, (Arm("with skill", Version(subject.skill)),))
    label = "with skills" if subject.neighbours else "no skill"
    return draft("run", subject, choices, (Arm(label, None),))


def only_tasks(subject: Subject, names: Sequence[str]) -> Subject:
    """No names means every task."""
    known = dict.fromkeys(task.name for task in subject.suite.tasks)
    for name in names:
        if name not in known:
            hint = suggest(name, known, "tasks")
            raise BadInput(f"{subject.suite.path} has no task `{name}`. {hint}")
    tasks = tuple(task for task in subject.suite.tasks if not names or task.name in names)
    return replace(subject, suite=replace(subject.suite, tasks=tasks))


def _without(subject: Subject, names: Sequence[str]) -> Subject:
    if not names:
        return subject
    known = [skill.name for skill in (subject.skill, *subject.neighbours) if skill]
    for name in names:
        if name not in known:
            raise BadInput(
                f"--ablate: there is no skill `{name}`. {suggest(name, known, 'skills')}"
            )
    tasks = tuple(_not_expecting(task, names) for task in subject.suite.tasks)
    return replace(
        subject,
        suite=replace(subject.suite, tasks=tasks),
        skill=subject.skill if subject.skill and subject.skill.name not in names else None,
        neighbours=tuple(skill for skill in subject.neighbours if skill.name not in names),
    )


def _not_expecting(task: Task, names: Sequence[str]) -> Task:
    if task.activates is None:
        return task
    return replace(task, activates=tuple(name for name in task.activates if name not in names))
