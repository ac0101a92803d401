"""How figures are written, in every view."""

import math
from datetime import datetime

from caliper_opt.records.evidence import Interval, Tally


def percent(rate: float | None) -> str:
    """Only none and all are written as 0% and 100%."""
    if rate is None:
        return "-"
    if 1e-9 < rate < 1 - 1e-9:
        return f"{min(max(rate, 0.01), 0.99):.0%}"
    return f"{abs(rate):.0%}"


def rate_range(interval: Interval) -> str:
    return f"{percent(interval[0])} to {percent(interval[1])}"


def points(difference: float) -> str:
    return _signed(round(difference * 100, _decimals(difference)))


def at_least(difference: float) -> str:
    """Rounded down, so that it promises no more than was shown."""
    scale = 10 ** _decimals(difference)
    return _signed(math.floor(difference * 100 * scale + 1e-9) / scale)


def points_range(interval: Interval) -> str:
    """Rounded outwards."""
    scale = 10 ** _decimals(interval[1])
    high = math.ceil(interval[1] * 100 * scale - 1e-9) / scale
    return f"{at_least(interval[0])} to {_signed(high)}"


def effect(estimate: float, interval: Interval | None, confidence: float = 0.9) -> str:
    spread = f" ({confidence * 100:.3g}% interval {points_range(interval)})" if interval else ""
    return f"{points(estimate)} points{spread}"


def short_effect(estimate: float, interval: Interval | None) -> str:
    return points(estimate) + (f" ({points_range(interval)})" if interval else "")


def passes(tally: Tally) -> str:
    return f"{tally.passed}/{tally.scored}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def dollars(cost: float) -> str:
    return f"${cost:.4f}" if 0 < cost < 0.01 else f"${cost:,.2f}"


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{round(seconds, 1):g} s"


def moment(unix_time: float) -> str:
    return f"{datetime.fromtimestamp(unix_time):%Y-%m-%d %H:%M}"


def short(version_id: str) -> str:
    return version_id[:8]


def _decimals(difference: float) -> int:
    return 0 if abs(difference) >= 0.01 else 1 if abs(difference) >= 0.001 else 2


def _signed(number: float) -> str:
    return f"{number:+g}" if number else "0"
