"""What is believed of tasks and edits before any trial. A run's own results then revise it."""

import itertools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from caliper_opt.records.proposals import Goal

Floats = NDArray[np.float64]

# A task's pass rate is one of these. Most tasks nearly always pass, or nearly always fail.
RATES = np.array([0.012, 0.08, 0.2, 0.36, 0.54, 0.72, 0.86, 0.94, 0.99])
RATE_PRIOR = np.array([0.14, 0.1, 0.1, 0.1, 0.09, 0.08, 0.09, 0.2, 0.1])

HELPS, INERT, HARMS = range(3)  # what an edit does to one task

CEILING = 0.95  # where a task that is wholly mended lands
FULL_CURE = 0.1  # the share of help that mends a task wholly
MISHAP = 0.04  # the rate of failures that have no cause to mend
TILT = 2.0  # standard deviation of a suite's lean towards passing, in log odds of 1 over 0
USUAL_POWER = 0.7  # how strongly moves lean towards the rates that are usual in the suite


@dataclass(frozen=True)
class Reach:
    """The chance that an edit touches a task that it names, and one that it does not."""

    named: float
    other: float
    prior: dict[Goal, float]


# These lean hopeful on purpose: a good edit that is never tried costs more than a few trials do.
HELP_REACHES = (
    Reach(0.01, 0.002, {"better": 0.33, "shorter": 0.93}),  # it does nothing
    Reach(0.7, 0.005, {"better": 0.12, "shorter": 0.01}),  # it mends only what it saw
    Reach(0.92, 0.25, {"better": 0.515, "shorter": 0.05}),  # it mends a cause that tasks share
    Reach(0.95, 0.85, {"better": 0.035, "shorter": 0.01}),  # it lifts the whole suite
)
HARM_REACHES = (
    Reach(0.002, 0.002, {"better": 0.79, "shorter": 0.75}),
    Reach(0.15, 0.15, {"better": 0.2, "shorter": 0.13}),
    Reach(0.7, 0.7, {"better": 0.01, "shorter": 0.12}),
)
# An edit's kind is how far its help reaches and how far its harm does.
KINDS = tuple(itertools.product(HELP_REACHES, HARM_REACHES))
IS_USEFUL = np.array([helps is not HELP_REACHES[0] for helps, _ in KINDS])


def _effects(helps: float, harms: float) -> list[float]:
    return [helps * (1 - harms), (1 - helps) * (1 - harms), harms]


# By kind and effect.
ON_NAMED = np.array([_effects(helps.named, harms.named) for helps, harms in KINDS])
ON_OTHER = np.array([_effects(helps.other, harms.other) for helps, harms in KINDS])
# By kind and effect: the change to expect on tasks that the suite lacks.
NEW_TASK_STEPS = ON_OTHER * np.array([0.2, 0.0, -0.33])

# By effect and rate: an edit written for a task that seldom fails likely answers a mere mishap.
_MISHAPS = np.minimum(0.85, MISHAP / (1 - RATES))
WHEN_NAMED = np.stack([1 - _MISHAPS, 1 + 0.7 * _MISHAPS, np.ones_like(RATES)])[:, :, None]


def kind_prior(goal: Goal) -> Floats:
    return np.array([helps.prior[goal] * harms.prior[goal] for helps, harms in KINDS])


def suite_prior(likelihoods: Floats) -> Floats:
    """RATE_PRIOR, tilted towards failing or passing as far as the tasks' first trials suggest."""
    tilts = np.linspace(-6, 6, 13)
    tilted = RATE_PRIOR * np.exp(tilts[:, None] * RATES)
    tilted /= tilted.sum(axis=1, keepdims=True)
    support = np.log(likelihoods @ tilted.T).sum(axis=0) - (tilts / TILT) ** 2 / 2
    weights = np.exp(support - support.max())
    return np.asarray(weights @ tilted / weights.sum())


def moves(usual: Floats) -> Floats:
    """By effect, rate without an edit and rate with it: the chance of that move.

    Moves lean towards the rates that are `usual` for this agent, so the edits of a steady agent
    are expected to be all or nothing, and are settled in fewer trials.
    """
    weights = _MOVES * (usual / RATE_PRIOR) ** USUAL_POWER
    return np.asarray(weights / weights.sum(axis=2, keepdims=True))


def _on_grid(rates: Floats) -> Floats:
    """Share each rate between its two neighbours in RATES, along a new last axis."""
    return np.stack([np.interp(rates, RATES, unit) for unit in np.eye(len(RATES))], axis=-1)


def _moves() -> Floats:
    """A task may fail for several independent causes, so its log rate is a sum over them.

    Help removes a random share of that sum, or all of it. Harm is one more cause.
    """
    before, share = RATES[:, None], np.linspace(0.025, 0.975, 20)
    ceiling = np.maximum(before, CEILING)
    partly = _on_grid(ceiling * (before / ceiling) ** share).mean(axis=1)
    helped = (1 - FULL_CURE) * partly + FULL_CURE * _on_grid(ceiling[:, 0])
    return np.stack([helped, np.eye(len(RATES)), _on_grid(before * share).mean(axis=1)])


def _carry() -> Floats:
    """By rates a, b, c and d: the chance that an edit which took a to b takes c to d.

    Causes of failure strike independently, so an edit scales the pass rate. But it closes no
    larger a share of what is left to gain than it did before.
    """
    a, b, c = np.meshgrid(RATES, RATES, RATES, indexing="ij")
    scaled = c * b / a
    landing = np.where(b > a, np.minimum(scaled, 1 - (1 - c) * (1 - b) / (1 - a)), scaled)
    return _on_grid(landing)


_MOVES = _moves()
CARRY = _carry()
