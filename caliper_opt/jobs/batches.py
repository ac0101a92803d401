"""Several runs that share one budget, one after another. One run is the simplest case."""

from collections.abc import Iterator, Sequence
from time import time

from caliper_opt.errors import CannotRun, Interrupted
from caliper_opt.jobs.execution import Finish, execute
from caliper_opt.jobs.progress import Progress
from caliper_opt.jobs.watching import Watcher
from caliper_opt.records.runs import Limits, Run, Spend
from caliper_opt.store.store import Store


def batch_of(store: Store, run: Run) -> list[Run]:
    batch = run.settings.batch
    return [each for each in store.runs() if each.settings.batch == batch] if batch else [run]


def execute_batch(
    store: Store, runs: Sequence[Run], watcher: Watcher, limits: Limits | None = None
) -> Iterator[Finish]:
    """Each run gets an equal share of what is left, so one that ends early helps the rest."""
    if len(runs) == 1:
        yield execute(store, runs[0], watcher, limits)
        return
    for index, run in enumerate(runs):
        whole = limits or run.settings.limits
        spends = [_spend(store, each) for each in runs]
        sharers = 1 + sum(store.ending(later.id) is None for later in runs[index + 1 :])
        try:
            finish = execute(store, run, watcher, _share(whole, spends, spends[index], sharers))
        except CannotRun as error:
            finish = Finish(run, None, error)
        yield finish
        if isinstance(finish.stopped, Interrupted):
            return


def _spend(store: Store, run: Run) -> Spend:
    if ending := store.ending(run.id):
        return ending.spend
    budget = Progress.stored(store, run).budget
    budget.write_off()
    return budget.spend


def _share(whole: Limits, spends: list[Spend], own: Spend, sharers: int) -> Limits:
    def part(name: str) -> float | None:
        if (limit := getattr(whole, name)) is None:
            return None
        left = limit - sum(getattr(spend, name) for spend in spends)
        return float(getattr(own, name) + left / sharers)

    trials = part("trials")
    return Limits(
        cost=part("cost"),
        trials=None if trials is None else int(trials),
        seconds=part("seconds"),
        until=whole.until and time() + (whole.until - time()) / sharers,
    )


def first_share(whole: Limits, runs: int) -> Limits:
    return _share(whole, [], Spend(), runs)
