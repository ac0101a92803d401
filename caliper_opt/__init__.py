"""Improve an agent skill from its failing trials, and prove the gain."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from caliper_opt.errors import BadInput, CaliperError, CannotRun
    from caliper_opt.jobs.api import evaluate, improve
    from caliper_opt.jobs.optimize import Outcome, optimize
    from caliper_opt.jobs.results import Evaluation, Result
    from caliper_opt.records.proposals import Brief, Failure, Proposal
    from caliper_opt.records.skills import Edit

__all__ = [
    "BadInput",
    "Brief",
    "CaliperError",
    "CannotRun",
    "Edit",
    "Evaluation",
    "Failure",
    "Outcome",
    "Proposal",
    "Result",
    "evaluate",
    "improve",
    "optimize",
]

# Each name is imported when it is first used, so that the command starts quickly.
_HOMES = {
    "errors": ("BadInput", "CaliperError", "CannotRun"),
    "jobs.api": ("evaluate", "improve"),
    "jobs.optimize": ("Outcome", "optimize"),
    "jobs.results": ("Evaluation", "Result"),
    "records.proposals": ("Brief", "Failure", "Proposal"),
    "records.skills": ("Edit",),
}


def __getattr__(name: str) -> object:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
