"""Several runs that share one budget, one after another. One run is the simplest case."""

from collections.abc import Iterator, Sequence
from time import time

from caliper_opt.errors import BadInput, CannotRun, Interrupted
from caliper_opt.jobs.choices import Choices
from caliper_opt.jobs.execution import Finish, execute
from caliper_opt.jobs.progress import Progress, limits_of
from caliper_opt.jobs.settings import changed_limits, engines_used
from caliper_opt.jobs.watching import Watcher
from caliper_opt.jobs.workspace import sole_driver
from caliper_opt.records.runs import Limits, Note, Run, Spend
from caliper_opt.store.store import Store


def batch_of(store: Store, run: Run) -> list[Run]:
    batch = run.settings.batch
    return [each for each in store.runs() if each.settings.batch == batch] if batch else [run]


def change_limits(store: Store, runs: Sequence[Run], choices: Choices) -> None:
    """For good, since a later resume that fell back on the old ones could pass these, or end."""
    for run in runs:
        if store.ending(run.id) or not (snapshot := store.snapshot(run.id)):
            continue
        old = limits_of(store, run)
        new = changed_limits(old, choices, engines_used(run.kind, run.settings, snapshot.suite))
        if new != old:
            with sole_driver(run, store.runs_dir):
                store.add(run.id, Note("A resume changed the limits.", limits=new))


def execute_batch(store: Store, runs: Sequence[Run], watcher: Watcher) -> Iterator[Finish]:
    if len(runs) <= 1:
        yield from (execute(store, run, watcher) for run in runs)
        return
    with sole_driver(runs[0], store.runs_dir, whole_batch=True):
        yield from _execute_in_turn(store, runs, watcher)


def _execute_in_turn(store: Store, runs: Sequence[Run], watcher: Watcher) -> Iterator[Finish]:
    """Each run gets an equal share of what is left, so one that ends early helps the rest."""
    for index, run in enumerate(runs):
        whole = limits_of(store, run)
        spends = [_spend(store, each) for each in runs]
        sharers = 1 + sum(store.ending(later.id) is None for later in runs[index + 1 :])
        try:
            finish = execute(store, run, watcher, _share(whole, spends, spends[index], sharers))
        except (BadInput, CannotRun) as error:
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
