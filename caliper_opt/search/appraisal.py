"""What each edit is worth, and how much each possible trial would help to decide on them."""

from dataclasses import dataclass

import numpy as np

from caliper_opt.search.beliefs import TINY, Beliefs
from caliper_opt.search.priors import HARMS, HELPS, NEW_TASK_STEPS, RATES, Floats

ALL_EFFECTS = np.ones(3)  # `@ ALL_EFFECTS` sums over them, and is much faster than `.sum`
NEW_TASKS = 0.7  # how much tasks that the suite lacks count, against all those that it has
SEEN = 2.0  # an edit is expected to do at most so many times as much for new tasks as for these
PEAK = 0.15  # how much more a close decision counts than a clear one
EXPLORE = 1.5  # the worth of learning that a task which seems to pass does not


@dataclass(frozen=True)
class Appraisal:
    """Axes as in `beliefs`. Good and ill are those of having an edit, be it kept now or not."""

    rates: Floats  # t: the best version's pass rates
    steps: Floats  # t e: the change in them when an edit is switched
    good: Floats  # e: the pass rate that it is expected to win, on the suite and on new tasks
    ill: Floats  # e: the pass rate that it is expected to lose there, plus its price
    use_of_best: Floats  # t: the use of a trial of the best version
    use_of_switch: Floats  # t e: the use of a trial with one edit switched
    use_on_edit: Floats  # e: the most that such a trial can do for that edit alone


def appraise(beliefs: Beliefs, weights: Floats, prices: Floats, usable: Floats) -> Appraisal:
    """`weights` (t e) is each task's share in an edit's gain, negated if the edit is kept.

    What is at stake in deciding on an edit is min(good, ill), or smoothly, good ill / (good + ill).
    A trial's use is how far it is expected to lower that, summed over the edits. So an edit that
    shows no sign of helping is not checked for harm, and one that clearly helps, for little else.
    """
    found = beliefs.marginals
    rates = found.rates @ RATES
    rate_variance = found.rates @ RATES**2 - rates**2 + TINY
    moments = found.moments * found.effects[:, :, None, :, None]
    steps = moments[:, :, 1, :, 0] @ ALL_EFFECTS
    good, ill = _good_and_ill(found.kinds, weights, moments, prices)
    with_rate, with_step = _covariances(beliefs, weights, _levers(good, ill), moments)

    counts = weights != 0
    by_best = with_rate**2 * counts
    by_switch = (with_rate + with_step) ** 2 * counts
    curiosity = EXPLORE * rates**3 * rate_variance**2 * usable / len(rates)
    on_all = by_best.sum(axis=1) + curiosity

    # A trial with a switch also tells of the best version's rate, and so of the other edits.
    centres = moments[:, :, 0, :, 1] @ ALL_EFFECTS
    step_with_rate = moments[:, :, 1, :, 1] @ ALL_EFFECTS - steps * centres
    echo = (1 + step_with_rate / rate_variance[:, None]).clip(0, 1)
    on_others = (on_all[:, None] - by_best) * echo**2 * counts
    noise = _noise(centres + steps)
    return Appraisal(
        rates,
        steps,
        good,
        ill,
        use_of_best=on_all / _noise(rates),
        use_of_switch=(by_switch + on_others) / noise,
        use_on_edit=(by_switch / noise).max(axis=0, initial=0),
    )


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


def _good_and_ill(
    kinds: Floats, weights: Floats, moments: Floats, prices: Floats
) -> tuple[Floats, Floats]:
    on_suite = np.einsum("te,tek->ek", weights, moments[:, :, 1, :, 0])
    on_new = np.minimum(kinds @ NEW_TASK_STEPS, SEEN * np.abs(on_suite))
    gains = on_suite + NEW_TASKS * on_new
    good = np.maximum(gains[:, HELPS], TINY) + np.maximum(0, -prices)
    return good, np.maximum(-gains[:, HARMS], TINY) + np.maximum(0, prices)


def _levers(good: Floats, ill: Floats) -> Floats:
    """e k: to second order, the stake falls by the variance of its effects weighted by these."""
    total = good + ill
    closeness = (4 * good * ill / total**2) ** PEAK
    return np.array([ill, 0 * ill, good]).T * (closeness / total**1.5)[:, None]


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
    with_rate = (lift * rate_if + pull * moments[:, :, 1, :, 1]) @ ALL_EFFECTS
    with_step = (lift * step_if + pull * moments[:, :, 2, :, 0]) @ ALL_EFFECTS
    return with_rate, with_step


def _noise(rates: Floats) -> Floats:
    return np.asarray(np.maximum(rates * (1 - rates), RATES[0]))
