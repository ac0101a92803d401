"""What every agent backend takes and gives."""

import threading
from dataclasses import dataclass
from typing import Protocol

from caliper_opt.records.engines import Prompts
from caliper_opt.records.skills import Skill
from caliper_opt.records.tasks import Conditions, Task
from caliper_opt.records.trials import Episode
from caliper_opt.sandbox.base import Box


@dataclass(frozen=True)
class Assignment:
    task: Task  # an agent reads its prompt and history, never its checks
    skill: Skill | None
    neighbours: tuple[Skill, ...]
    conditions: Conditions
    prompts: Prompts
    timeout: float
    stop: threading.Event
    allow_accounts: bool = False
    under_test: str = ""  # the skill's name, also in a baseline, to keep out the user's own copy


class Agent(Protocol):
    """Safe to call from several threads."""

    shows_descriptions: bool  # whether a description can change which skills load

    def gives_shell(self, conditions: Conditions) -> bool:
        """Whether a model would get to run commands, which takes a sandbox or consent."""

    def cannot(self, task: Task, conditions: Conditions) -> str:
        """What the task or suite asks that this backend cannot do; empty if nothing."""

    def act(self, assignment: Assignment, box: Box) -> Episode:
        """Install the skills and do the task once. Raises Faulted if the provider fails."""
