"""Gives a search tasks that it has never seen, where its suite holds none out."""

import threading
import time
from dataclasses import replace

from caliper_opt.harness.attempts import new_id
from caliper_opt.harness.preflight import prepare
from caliper_opt.jobs.progress import Progress
from caliper_opt.jobs.watching import Watcher
from caliper_opt.records.runs import Charge, Limits, Note, Run, Snapshot
from caliper_opt.records.trials import Isolation
from caliper_opt.search.holdout import searched
from caliper_opt.store.store import Store

COST_SHARE = 0.1  # of the cap, after which no further call is made


def with_variants(
    store: Store,
    run: Run,
    limits: Limits,
    snapshot: Snapshot,
    isolation: Isolation,
    watcher: Watcher,
) -> Snapshot:
    """Drafts and stores them, unless the run has begun or has no use for them."""
    tasks = snapshot.suite.tasks
    if not run.settings.variants or len(searched(tasks)) < len(tasks):
        return snapshot
    progress, began = Progress.stored(store, run, limits), time.monotonic()
    before, outlook = progress.budget.spend, progress.outlook()

    def has_room() -> bool:
        return limits.cost is None or progress.budget.spend.cost < COST_SHARE * limits.cost

    if before.trials or not has_room() or (outlook.trials and outlook.provable_gain is None):
        return snapshot

    def charge(cost: float) -> bool:
        record = Charge(new_id(), "other", cost, before.seconds + time.monotonic() - began)
        store.add(run.id, record)
        progress.tell(record)
        return has_room()

    from caliper_opt.authoring.variants import draft_variants

    watcher.announce("No task is held out. Drafting variants, to see whether a gain carries over.")
    settings = replace(run.settings, limits=limits)
    variants = draft_variants(snapshot, settings, isolation, threading.Event(), charge)
    if variants:
        suite = replace(snapshot.suite, tasks=(*tasks, *variants))
        snapshot = prepare(replace(snapshot, suite=suite), settings, isolation)
        store.replace_snapshot(run.id, snapshot)
    store.add(run.id, Note(f"Variants drafted and kept from the search: {len(variants)}."))
    return snapshot
