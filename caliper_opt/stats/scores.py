"""What `run` and `compare` report: pass rates, pass@k, pass^k and paired differences."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from math import comb
from statistics import fmean

from caliper_opt.records.evidence import Difference, PairedCounts, Score, Tally
from caliper_opt.stats.intervals import ALPHA, comparable, mean_gain, mean_rate


def score(
    label: str,
    version: str | None,
    tallies: Mapping[str, Tally] | Iterable[tuple[str, Tally]],
    k: int,
) -> Score:
    by_task = dict(tallies)
    found = mean_rate(by_task.values())
    return Score(
        label,
        version,
        tuple(by_task.items()),
        k,
        pass_rate=found.value if found else None,
        interval=found.interval if found else None,
        pass_at_k=_mean_over_tasks(pass_at_k, by_task.values(), k),
        pass_all_k=_mean_over_tasks(pass_all_k, by_task.values(), k),
    )


def difference(before_label: str, after_label: str, counts: Sequence[PairedCounts]) -> Difference:
    found = mean_gain(counts)
    return Difference(
        before_label,
        after_label,
        tuple(counts),
        estimate=found.value if found else None,
        interval=found.interval if found else None,
        changed=changed_tasks(counts),
    )


def pass_at_k(tally: Tally, k: int) -> float:
    """The unbiased estimate of the chance that at least one of k trials passes."""
    return 1 - comb(tally.failed, k) / comb(tally.scored, k)


def pass_all_k(tally: Tally, k: int) -> float:
    """The unbiased estimate of the chance that k trials all pass."""
    return comb(tally.passed, k) / comb(tally.scored, k)


def changed_tasks(counts: Sequence[PairedCounts]) -> tuple[str, ...]:
    """Tasks that differ by Fisher's exact test, with Holm's correction for their number."""
    ranked = sorted((fisher_p(pair.before, pair.after), pair.task) for pair in comparable(counts))
    changed = set()
    for rank, (p, task) in enumerate(ranked):
        if p > ALPHA / (len(ranked) - rank):
            break
        changed.add(task)
    return tuple(pair.task for pair in counts if pair.task in changed)


def fisher_p(before: Tally, after: Tally) -> float:
    """Two-sided: the chance of a table no likelier than this one, given its margins."""
    passes = before.passed + after.passed
    ways = [comb(before.scored, n) * comb(after.scored, passes - n) for n in range(passes + 1)]
    return sum(each for each in ways if each <= ways[before.passed]) / sum(ways)


def _mean_over_tasks(
    estimator: Callable[[Tally, int], float], tallies: Iterable[Tally], k: int
) -> float | None:
    """No unbiased estimate exists for a task with fewer than k scored trials, so it is left out."""
    values = [estimator(tally, k) for tally in tallies if tally.scored >= k]
    return fmean(values) if values else None
