"""Where a trial runs: in this process, or on a Dask cluster."""

import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from caliper_opt.errors import CannotRun
from caliper_opt.harness.trial import judge_again, run_trial
from caliper_opt.records.engines import Fault
from caliper_opt.records.trials import TrialRequest, TrialResult

Executor = Callable[[TrialRequest, TrialResult | None, threading.Event], TrialResult]
FULL_DISK_BYTES = 5_000_000


def execute_here(
    request: TrialRequest, unjudged: TrialResult | None, stop: threading.Event
) -> TrialResult:
    result = judge_again(request, unjudged, stop) if unjudged else run_trial(request, stop)
    scratch = request.isolation.scratch
    if result.status == "pass" or unjudged or not _is_full(Path(scratch).parent):
        return result
    # An agent that had nowhere to write has not failed.
    fault = Fault("fatal", f"the disk that holds {scratch} is full. Free some space.")
    return replace(result, status="error", feedback=fault.message, fault=fault, awaits_judge=False)


def _is_full(folder: Path) -> bool:
    return shutil.disk_usage(folder).free < FULL_DISK_BYTES


@contextmanager
def open_executor(cluster: str) -> Iterator[Executor]:
    if not cluster:
        yield execute_here
        return
    try:
        from caliper_opt.harness.cluster import Cluster
    except ModuleNotFoundError as error:
        raise CannotRun(
            "--cluster needs Dask. In the checkout: pip install '.[cluster]'"
        ) from error
    with Cluster(cluster, execute_here) as connected:
        yield connected.execute
