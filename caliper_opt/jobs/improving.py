"""What `improve` searches."""

from dataclasses import replace

from caliper_opt.agents.engines import open_agent
from caliper_opt.errors import BadInput
from caliper_opt.jobs.choices import Choices
from caliper_opt.jobs.launching import Launch, draft
from caliper_opt.records.runs import Note
from caliper_opt.search.holdout import searched
from caliper_opt.suite.finding import Subject


def draft_improve(subject: Subject, choices: Choices) -> Launch:
    subject.require_skill()
    if not searched(subject.suite.tasks):
        raise BadInput(
            f"{subject.suite.path}: every task is held out, so there is nothing to learn from. "
            "Remove `holdout` from some."
        )
    launch = draft("improve", subject, choices)
    agent = launch.run.settings.agents[0]
    triggers = any(task.activates is not None for task in subject.suite.tasks)
    if triggers and not open_agent(agent).shows_descriptions:
        text = f"{agent.backend} shows its model no descriptions, so no edit can change triggering."
        return replace(launch, notes=(*launch.notes, Note(text, "warning")))
    return launch
