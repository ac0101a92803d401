"""Where a trial runs: in this process, or on a Dask cluster."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from caliper_opt.errors import CannotRun
from caliper_opt.harness.trial import judge_again, run_trial
from caliper_opt.records.trials import TrialRequest, TrialResult

Executor = Callable[[TrialRequest, TrialResult | None, threading.Event], TrialResult]


def execute_here(
    request: TrialRequest, unjudged: TrialResult | None, stop: threading.Event
) -> TrialResult:
    return judge_again(request, unjudged, stop) if unjudged else run_trial(request, stop)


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
