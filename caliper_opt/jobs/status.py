"""Which runs are live, and how far each has come."""

from dataclasses import dataclass
from typing import Literal

from caliper_opt.jobs.progress import Progress
from caliper_opt.jobs.workspace import is_live
from caliper_opt.records.runs import Ending, Run
from caliper_opt.store.store import Store


@dataclass(frozen=True)
class Status:
    state: Literal["running", "stopped", "finished"]
    progress: Progress
    ending: Ending | None


def statuses(store: Store, run_id: str | None) -> list[Status]:
    live = [] if run_id else [run for run in store.runs() if is_live(run, store.runs_dir)]
    return [_status(store, run) for run in live or [store.run(run_id)]]


def _status(store: Store, run: Run) -> Status:
    live = is_live(run, store.runs_dir)  # first, in case it ends while we look
    progress, ending = Progress.stored(store, run), store.ending(run.id)
    return Status("finished" if ending else "running" if live else "stopped", progress, ending)
