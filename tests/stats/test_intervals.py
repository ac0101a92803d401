"""Error rates by exact enumeration where that is cheap, and by seeded simulation elsewhere."""

import itertools

import numpy as np
import pytest
from scipy import stats

from caliper_opt.records.evidence import PairedCounts, Tally
from caliper_opt.stats.intervals import least_gain_on_new_tasks, mean_gain, mean_rate

RUNS = 400
MOST_MISSES = stats.binom.ppf(0.999, RUNS, 0.05)


def pair(before, after, n, task="t"):
    return PairedCounts(task, Tally(before, n - before), Tally(after, n - after))


@pytest.mark.parametrize("n", [2, 4, 8, 15, 30])
def test_one_task_exactly(n):
    """Every outcome is weighed by its probability, for every pair of true rates."""
    outcomes = range(n + 1)
    ends = np.array([[mean_gain([pair(b, a, n)]).interval for a in outcomes] for b in outcomes])
    for before, after in itertools.product([0, 0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98, 1], repeat=2):
        chances = np.outer(*(stats.binom.pmf(outcomes, n, rate) for rate in (before, after)))
        too_high = chances[ends[..., 0] > after - before].sum()
        too_low = chances[ends[..., 1] < after - before].sum()
        assert too_high + too_low <= 0.12
        if before == after:
            assert too_high <= 0.05


@pytest.mark.parametrize("n", [1, 3, 10, 50])
def test_a_pass_rate_exactly(n):
    ends = np.array([mean_rate([Tally(passed, n - passed)]).interval for passed in range(n + 1)])
    for rate in np.linspace(0, 1, 101):
        chances = stats.binom.pmf(range(n + 1), n, rate)
        assert chances[(ends[:, 0] <= rate) & (rate <= ends[:, 1])].sum() >= 0.88


def test_large_samples_agree_with_wilson():
    wilson = stats.binomtest(140, 200).proportion_ci(0.9, "wilsoncc")
    assert mean_rate([Tally(140, 60)]).interval == pytest.approx(wilson, abs=0.003)


WORLDS = {
    "even": lambda tasks: ([0.5] * tasks, [0.5] * tasks),
    "near 0": lambda tasks: ([0.03] * tasks, [0.03] * tasks),
    "near 1": lambda tasks: ([0.97] * tasks, [0.97] * tasks),
    "trade-off": lambda tasks: (np.resize([0.1, 0.8], tasks), np.resize([0.8, 0.1], tasks)),
    "one rises, all slip": lambda tasks: (
        [0] + [1] * (tasks - 1),
        [1] + [1 - 1 / (tasks - 1)] * (tasks - 1),
    ),
    "a gain": lambda tasks: (np.linspace(0.05, 0.9, tasks), np.linspace(0.6, 0.95, tasks)),
    "a loss from 1": lambda tasks: ([1] * tasks, [0.9] * tasks),
}


@pytest.mark.parametrize("world", WORLDS)
@pytest.mark.parametrize(
    ("tasks", "pairs", "missing"), [(2, 12, 0), (6, 3, 0), (6, 10, 0.2), (20, 3, 0.2), (100, 1, 0)]
)
def test_many_tasks(world, tasks, pairs, missing):
    rng = np.random.default_rng(1)
    before, after = map(np.array, WORLDS[world](tasks))
    truth = (after - before).mean()
    sizes = 1 + rng.binomial(pairs - 1, 1 - missing, (RUNS, tasks))
    draws = np.stack([rng.binomial(sizes, before), rng.binomial(sizes, after), sizes], axis=2)
    ends = np.array([mean_gain([pair(*task) for task in run]).interval for run in draws.tolist()])
    too_high, too_low = (ends[:, 0] > truth).sum(), (ends[:, 1] < truth).sum()
    assert max(too_high, too_low) <= MOST_MISSES
    assert too_high + too_low <= 0.12 * RUNS


def test_it_is_not_timid():
    """Beside the best that a test which knew the variances could do."""
    rng = np.random.default_rng(2)
    draws = rng.binomial(10, [0.55, 0.75], (RUNS, 6, 2)).tolist()
    wins = np.mean([mean_gain([pair(*task, 10) for task in run]).interval[0] > 0 for run in draws])
    ideal = stats.norm.cdf(0.2 / np.sqrt((0.55 * 0.45 + 0.75 * 0.25) / 60) - stats.norm.ppf(0.95))
    assert wins >= ideal - 0.08


def test_tasks_count_alike_however_many_trials_they_had():
    unscored = PairedCounts("u", Tally(3, 0), Tally(errors=3))
    assert mean_gain([pair(0, 40, 40), pair(2, 2, 2), unscored]).value == 0.5
    assert mean_gain([unscored]) is None


def test_new_tasks_are_bounded_by_students_t():
    gains = [4, 2, 3, 0, 4]
    sample = stats.ttest_1samp([0, *np.divide(gains, 4)], 0, alternative="greater")
    bound = least_gain_on_new_tasks([pair(0, gain, 4) for gain in gains])
    assert bound == pytest.approx(sample.confidence_interval(0.95).low)
