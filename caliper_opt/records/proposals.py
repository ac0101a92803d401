"""What a proposer is given, and what comes back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from caliper_opt.records.skills import Edit, Version, VettedEdit

Goal = Literal["better", "shorter"]


@dataclass(frozen=True)
class Failure:
    task: str
    feedback: str
    prompt: str = ""
    trial: str = ""  # its id
    passing_trial: str = ""  # the id of a pass on the same task, if there is one


@dataclass(frozen=True)
class Tried:
    edit: Edit
    fate: str  # a short phrase, such as "dropped: 0/3 with it, 1/4 without"


@dataclass(frozen=True)
class Brief:
    version: Version
    failures: tuple[Failure, ...]  # the most useful first
    max_edits: int
    tried: tuple[Tried, ...] = ()  # the latest last
    goal: Goal = "better"

    @property
    def skill(self) -> str:
        """The text of SKILL.md."""
        return self.version.skill.text


@dataclass(frozen=True)
class Proposal:
    edits: Sequence[Edit]
    cost: float = 0.0
    prompt: str = ""
    reply: str = ""


@dataclass(frozen=True)
class VettedProposal:
    """A finished call of the proposer."""

    id: str
    version: Version  # the one it was shown
    failures: tuple[str, ...]  # ids of the trials it was shown
    edits: tuple[VettedEdit, ...]
    cost: float = 0.0
    seconds: float = 0.0
    prompt: str = ""
    reply: str = ""
    error: str = ""  # why there was no usable reply
    final: bool = True  # False for an error after which the brief is tried again
