"""What each edit is worth, and how much each possible trial would help to decide on them."""

from dataclasses import dataclass

import numpy as np

from caliper_opt.search.beliefs import TINY, Beliefs
from caliper_opt.search.priors import HARMS, HELPS, NEW_TASK_STEPS, RATES, Floats

NEW_TASKS = 0.9  # how much tasks that the suite lacks count, against all those that it has
PEAK = 0.0
EXPLORE = 2.0


@dataclass(frozen=True)
class Appraisal:
    """Axes as in `beliefs`. Good and ill are those of having an edit, be it kept now or not."""

    rates: Floats  # t: the best version's pass rates
    steps: Floats  # t e: the change in them when an edit is switched
    good: Floats  # e: the pass rate that it is expected to win, on the suite and on new tasks
    ill: Floats  # e: the pass rate that it is expected to lose there, plus its price
    use_of_best: Floats  # t: the value of a trial of the best version
    use_on_edit: Floats  # e
    use_of_switch: Floats  # t e: the value of a trial with one edit switched


def appraise(beliefs: Beliefs, weights: Floats, prices: Floats, usable: Floats) -> Appraisal:
    """`weights` (t e) is each task's share in an edit's gain, negated if the edit is kept.

    What is at stake in deciding on an edit is min(good, ill), or smoothly, good ill / (good + ill).
    A trial's use is how far it is expected to lower that, summed over the edits. So an edit that
    shows no sign of helping is not checked for harm, and one that clearly helps is little else.
    """
    found = beliefs.marginals
    rates = found.rates @ RATES
    moments = found.moments * found.effects[:, :, None, :, None]
    steps_by_effect = moments[:, :, 1, :, 0]
    gains = (
        np.einsum("te,tek->ek", weights, steps_by_effect) + NEW_TASKS * found.kinds @ NEW_TASK_STEPS
    )
    good = gains[:, HELPS] + np.maximum(0, -prices) + TINY
    ill = -gains[:, HARMS] + np.maximum(0, prices) + TINY

    # To second order the stake falls by the variance of (ill Δgood - good Δill) / (good + ill)^1.5.
    levers = np.stack([ill, 0 * ill, good], axis=1) / (good + ill)[:, None] ** 1.5
    levers *= (4 * good * ill / (good + ill) ** 2)[:, None] ** PEAK
    with_best, with_step = _covariances(beliefs, weights, levers, moments)
    learnt = with_best**2 * (weights != 0)
    rate_variance = found.rates @ RATES**2 - rates**2 + TINY
    curiosity = EXPLORE * rates * rate_variance**2 * usable / len(rates)
    learnt_of_all = (learnt.sum(axis=1) + curiosity)[:, None]

    # A trial with a switch also tells of the best version's rate, and so of the other edits.
    steps = steps_by_effect.sum(axis=2)
    step_with_rate = moments[:, :, 1, :, 1].sum(axis=2) - steps * rates[:, None]
    echo = 1 + step_with_rate / rate_variance[:, None]
    learnt_by_switch = (with_best + with_step) ** 2 + (learnt_of_all - learnt) * echo.clip(
        0, 1
    ) ** 2
    switched = (rates[:, None] + steps).clip(RATES[0], RATES[-1])
    use_of_best = learnt_of_all[:, 0] / (rates * (1 - rates))
    use_of_switch = learnt_by_switch / (switched * (1 - switched)) * (weights != 0)
    use_on_edit = ((with_best + with_step) ** 2 / (switched * (1 - switched)) * (weights != 0)).max(
        axis=0, initial=0
    )
    return Appraisal(rates, steps, good, ill, use_of_best, use_on_edit, use_of_switch)


def gain_on_suite(beliefs: Beliefs, weights: Floats, edit: int) -> tuple[float, float]:
    """The mean and standard deviation of one edit's effect on the suite's pass rate."""
    found = beliefs.marginals
    kinds, shares = found.kinds[edit], weights[:, edit, None]
    parts = shares * beliefs.given_kind(found.moments[:, :, 1, :, 0])[:, edit]
    squares = shares**2 * beliefs.given_kind(found.moments[:, :, 2, :, 0])[:, edit]
    gain_if = parts.sum(axis=0)
    mean = kinds @ gain_if
    variance = kinds @ ((gain_if - mean) ** 2 + (squares - parts**2).sum(axis=0))
    return float(mean), float(np.sqrt(max(variance, 0.0)))


def _covariances(
    beliefs: Beliefs, weights: Floats, levers: Floats, moments: Floats
) -> tuple[Floats, Floats]:
    """t e: how an edit's levered gain varies with a task's rate, and with its own step there.

    A task counts for itself and, through the edit's kind, for all the others.
    """
    found = beliefs.marginals
    step_if, rate_if = found.moments[:, :, 1, :, 0], found.moments[:, :, 0, :, 1]
    pull = weights[..., None] * levers
    parts = beliefs.given_kind(pull * step_if)
    total_if = parts.sum(axis=0) + NEW_TASKS * levers @ NEW_TASK_STEPS.T
    elsewhere = total_if - np.vecdot(found.kinds, total_if)[:, None] - parts
    lift = beliefs.jointly_with_effect(elsewhere)
    with_rate = (lift * rate_if + pull * moments[:, :, 1, :, 1]).sum(axis=2)
    with_step = (lift * step_if + pull * moments[:, :, 2, :, 0]).sum(axis=2)
    return with_rate, with_step
