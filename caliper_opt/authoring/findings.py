"""What an audit can find wrong with a task."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal[
    "broken",
    "passes-idle",
    "accepts-spoiled",
    "duplicate",
    "passes-without-skill",
    "never-passes",
    "unsteady-judge",
]


@dataclass(frozen=True)
class Finding:
    task: str
    problem: str  # sentences for the suite's author: what is wrong, and what to do
    kind: Kind
