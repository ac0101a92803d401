import itertools

import numpy as np
import pytest
from scipy import stats

from caliper_opt.records.evidence import PairedCounts, Tally
from caliper_opt.stats.gates import below_pass_rate, regressed
from caliper_opt.stats.power import power, repeated_alpha, smallest_gain, trials_to_confirm
from caliper_opt.stats.scores import difference, fisher_p, pass_all_k, pass_at_k, score

RUNS = 1000


def compare(draws, k):
    counts = [
        PairedCounts(str(t), Tally(b, k - b), Tally(a, k - a)) for t, (b, a) in enumerate(draws)
    ]
    return difference("old", "new", counts)


@pytest.mark.parametrize(("n", "k", "rate"), [(5, 5, 0.7), (5, 2, 0.3), (9, 4, 0.95), (1, 1, 0.5)])
def test_pass_at_k_and_pass_all_k_are_unbiased(n, k, rate):
    chances = stats.binom.pmf(range(n + 1), n, rate)
    tallies = [Tally(passed, n - passed) for passed in range(n + 1)]
    assert chances @ [pass_at_k(each, k) for each in tallies] == pytest.approx(1 - (1 - rate) ** k)
    assert chances @ [pass_all_k(each, k) for each in tallies] == pytest.approx(rate**k)


def test_errors_are_not_scored():
    found = score("a", None, {"x": Tally(3, 0), "y": Tally(0, 1, 2), "z": Tally(errors=3)}, k=3)
    assert (found.pass_rate, found.pass_at_k, found.pass_all_k) == (0.5, 1, 1)
    nothing = score("a", None, {"z": Tally(errors=3)}, k=3)
    assert (nothing.pass_rate, nothing.interval, nothing.pass_at_k) == (None, None, None)
    assert below_pass_rate(nothing, 0.5)


def test_fisher_agrees_with_scipy():
    for a, b, c, d in itertools.product([0, 1, 6], [1, 4], [0, 3, 7], [2, 5]):
        expected = stats.fisher_exact([[a, b], [c, d]]).pvalue
        assert fisher_p(Tally(a, b), Tally(c, d)) == pytest.approx(expected)


def test_a_task_is_named_only_after_correcting_for_the_number_of_tasks():
    assert compare([(5, 0), (5, 5)], 5).changed == ("0",)
    assert compare([(5, 0)] + [(5, 5)] * 9, 5).changed == ()
    assert compare([(10, 0), (1, 10)] + [(6, 5)] * 30, 10).changed == ("0", "1")


@pytest.mark.parametrize(
    ("after", "k", "least", "most"), [(0.7, 3, 0, 0.05), (0.4, 3, 0.3, 1), (0.4, 10, 0.87, 1)]
)
def test_how_often_five_tasks_at_70_percent_are_called_a_regression(after, k, least, most):
    draws = np.random.default_rng(0).binomial(k, [0.7, after], (RUNS, 5, 2)).tolist()
    assert least <= np.mean([regressed(compare(run, k)) for run in draws]) <= most


@pytest.mark.parametrize(("rate", "least", "most"), [(0.9, 0, 0.05), (0.6, 0.9, 1)])
def test_how_often_a_minimum_of_90_percent_fails(rate, least, most):
    draws = np.random.default_rng(0).binomial(5, rate, (RUNS, 5)).tolist()
    scores = (score("a", None, enumerate(Tally(p, 5 - p) for p in run), 5) for run in draws)
    assert least <= np.mean([below_pass_rate(each, 0.9) for each in scores]) <= most


def test_sizes_and_power_agree():
    trials = trials_to_confirm(0.15, noise=0.6)
    assert power(0.15, trials, 0.6) == pytest.approx(0.8, abs=0.01)
    assert smallest_gain(trials, 0.6) == pytest.approx(0.15, abs=0.002)


def test_trying_again_and_again_is_bounded():
    assert repeated_alpha(0) == 0.05
    assert sum(map(repeated_alpha, range(10_000))) < 0.083
