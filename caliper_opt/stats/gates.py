"""When a gate fails. Each fails a skill that meets it in at most 5% of runs."""

from caliper_opt.records.evidence import Difference, Score


def below_pass_rate(score: Score, minimum: float) -> bool:
    """The whole 90% interval lies under the minimum, or nothing could be scored."""
    return score.interval is None or score.interval[1] < minimum


def regressed(difference: Difference) -> bool:
    """The whole 90% interval lies under zero, or nothing could be compared."""
    return difference.interval is None or difference.interval[1] < 0
