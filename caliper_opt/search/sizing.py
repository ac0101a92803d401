"""How a budget is split between the search and the confirmation. All sizes are in trials."""

from statistics import fmean

from caliper_opt.search.base import Forecast
from caliper_opt.stats.power import USUAL_NOISE, power, smallest_gain

SMALLEST_BUDGET = 60  # under this, a confirmation would starve the search and still show little
SMALLEST_TEST = 20
SHARES = [share / 100 for share in range(6, 51, 2)]
SEARCH_RETURNS = 0.25  # the gain that a search finds grows as about this power of its trials
DOUBT = 0.25  # a forecast's standard deviation, as a share of its gain
SURE_ERRORS = 6  # a gain of so many standard errors needs no larger test
FINEST_GAIN = 0.02  # no test is sized for less


def reserve(total: float, forecast: Forecast, margin: float, alpha: float) -> float:
    """The trials to hold back: those that make the most of gain found times chance of proof."""
    if total < SMALLEST_BUDGET:
        return 0
    lead, noise = _lead(forecast, margin), _noise(forecast)
    total = min(total, 100 * largest_test(forecast, margin))  # it may be infinite

    def worth(share: float) -> float:
        chance = power(lead, share * total, noise, DOUBT * lead, alpha)
        return float((1 - share) ** SEARCH_RETURNS * chance)

    wanted = min(max(SHARES, key=worth) * total, largest_test(forecast, margin))
    return max(SMALLEST_TEST, wanted)


def provable_gain(total: float) -> float | None:
    """The smallest gain that a budget is likely to confirm; None if it pays for no confirmation."""
    return smallest_gain(SHARES[-1] * total) if total >= SMALLEST_BUDGET else None


def largest_test(forecast: Forecast, margin: float) -> float:
    """More trials than this would be wasted, however many are left."""
    pairs = (SURE_ERRORS * _noise(forecast) / _lead(forecast, margin)) ** 2
    return max(2 * SMALLEST_TEST, 2 * pairs, 4 * len(forecast.noise))


def _lead(forecast: Forecast, margin: float) -> float:
    return max(FINEST_GAIN, forecast.gain + margin)


def _noise(forecast: Forecast) -> float:
    return fmean(forecast.noise.values()) if forecast.noise else USUAL_NOISE
