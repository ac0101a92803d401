"""How a budget is split between the search and the confirmation. All sizes are in trials."""

from statistics import fmean

from caliper_opt.search.base import Forecast
from caliper_opt.stats.power import USUAL_NOISE, power, smallest_gain

SMALLEST_BUDGET = 40  # under this, a confirmation would starve the search and still show little
SMALLEST_TEST = 16
SHARES = [share / 100 for share in range(6, 51, 2)]
HALFWAY = (40, 6)  # a search finds half of what it could after so many trials, and so many a task
HOPEFUL_SHARE = 0.2  # held back while there is no candidate yet
UNPROVEN = 0.2  # what a gain is worth without proof, against one with it
DOUBT = 0.25  # a forecast's standard deviation, as a share of its gain
SURE_ERRORS = 6  # a gain of so many standard errors needs no larger test
FINEST_GAIN = 0.02  # no test is sized for less


def reserve(total: float, forecast: Forecast, margin: float, alpha: float) -> float:
    """The trials to hold back: those that make the most of gain found times chance of proof."""
    if total < SMALLEST_BUDGET:
        return 0
    if forecast.gain + margin < FINEST_GAIN:
        return max(SMALLEST_TEST, HOPEFUL_SHARE * total)
    lead, noise = _lead(forecast, margin), _noise(forecast)

    def worth(share: float) -> float:
        chance = power(lead, share * total, noise, DOUBT * lead, alpha)
        searching = (1 - share) * total
        found = searching / (searching + HALFWAY[0] + HALFWAY[1] * len(forecast.noise))
        return found * (chance + UNPROVEN * (1 - chance))

    wanted = min(max(SHARES, key=worth) * total, largest_test(forecast, margin))
    return max(SMALLEST_TEST, wanted)


def provable_gain(total: float) -> float | None:
    """The smallest gain that a budget is likely to confirm; None if it pays for no confirmation."""
    return smallest_gain(SHARES[-1] * total) if total >= SMALLEST_BUDGET else None


def largest_test(forecast: Forecast, margin: float) -> float:
    """More trials than this would be wasted, however many are left."""
    pairs = (SURE_ERRORS * _noise(forecast) / _lead(forecast, margin)) ** 2
    return max(SMALLEST_TEST, 2 * pairs, 4 * len(forecast.noise))


def _lead(forecast: Forecast, margin: float) -> float:
    return max(FINEST_GAIN, forecast.gain + margin)


def _noise(forecast: Forecast) -> float:
    return fmean(forecast.noise.values()) if forecast.noise else USUAL_NOISE
