"""Runs trials on a Dask cluster. The workers hold the keys, and write nothing that lasts."""

import re
import secrets
import threading
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import distributed

from caliper_opt.errors import CannotRun, Interrupted
from caliper_opt.harness.executors import Executor
from caliper_opt.records.engines import Fault, FaultKind
from caliper_opt.records.trials import TrialRequest, TrialResult
from caliper_opt.redaction import redact
from caliper_opt.sandbox.boxes import sweep

CONNECT_SECONDS = 15
WORKERLESS_SECONDS = 60
POLL_SECONDS = 1
SWEEP_SECONDS = 5


class Cluster:
    def __init__(self, address: str, execute: Executor) -> None:
        self._execute = execute
        self._scratch = ""
        try:
            self._client = distributed.Client(
                address, timeout=CONNECT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise CannotRun(f"No Dask scheduler answers at {address}: {error}") from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        sweeping = threading.Thread(target=self._sweep, daemon=True)  # a worker may be frozen
        sweeping.start()
        sweeping.join(SWEEP_SECONDS)
        self._client.close()

    def execute(
        self, request: TrialRequest, unjudged: TrialResult | None, stop: threading.Event
    ) -> TrialResult:
        key, self._scratch = f"trial-{secrets.token_hex(8)}", request.isolation.scratch
        try:
            job = _Job(self._execute, request, unjudged, key)
            return self._wait(self._client.submit(job.run, key=key, pure=False), stop)
        except (distributed.KilledWorker, distributed.CancelledError, OSError) as error:
            return _error("transient", f"The cluster lost the trial: {error}")
        except Interrupted:
            raise
        except Exception as error:  # Dask raises whatever a worker did, and has no base class
            advice = "Check the scheduler, and that the workers have this version of caliper-opt."
            return _error("fatal", f"the cluster failed with {error!r}. {advice}")

    def _sweep(self) -> None:
        if self._scratch:
            with suppress(Exception):  # Dask purges the folder when the worker ends
                self._client.run(_sweep_worker, self._scratch, on_error="ignore")

    def _wait(self, future: "distributed.Future", stop: threading.Event) -> TrialResult:
        done = threading.Event()
        future.add_done_callback(lambda _: done.set())
        workerless = 0
        while not done.wait(POLL_SECONDS):
            workerless = 0 if self._client.nthreads() else workerless + POLL_SECONDS
            if stop.is_set():
                future.cancel()
                raise Interrupted
            if workerless > WORKERLESS_SECONDS:
                future.cancel()
                return _error("fatal", "the cluster has no workers. Start one with `dask worker`.")
        result: TrialResult = future.result()
        distributed.Event(future.key, self._client).clear()
        return result


@dataclass
class _Job:
    """One trial on a worker."""

    _execute: Executor
    _request: TrialRequest
    _unjudged: TrialResult | None
    _key: str

    def run(self) -> TrialResult:
        # Dask reruns a lost worker's tasks by itself, which no budget would count.
        started = distributed.Event(self._key)
        if started.is_set():
            return _error("transient", "The worker that ran this trial was lost.")
        started.set()
        if _needs_absent_folder(self._request):
            folder, task = self._request.conditions.spec_dir, self._request.task.name
            fix = "List what it needs under `files`, or mount that folder on the workers."
            return _error("fatal", f"task {task!r} uses {folder}, which a worker lacks. {fix}")
        worker, stop, done = distributed.get_worker(), threading.Event(), threading.Event()
        threading.Thread(target=self._watch, args=(worker, stop, done), daemon=True).start()
        isolation = self._request.isolation
        isolation = replace(isolation, scratch=str(_scratch_on(worker, isolation.scratch)))
        try:
            return self._execute(replace(self._request, isolation=isolation), self._unjudged, stop)
        except Interrupted:
            return _error("transient", "The worker that ran this trial was stopped.")
        finally:
            done.set()

    def _watch(
        self, worker: "distributed.Worker", stop: threading.Event, done: threading.Event
    ) -> None:
        """End the trial once its result is no longer wanted, as when the coordinator dies."""
        while not done.wait(POLL_SECONDS):
            if getattr(worker.state.tasks.get(self._key), "state", "cancelled") == "cancelled":
                stop.set()


def _scratch_on(worker: "distributed.Worker", scratch: str) -> Path:
    """One for the whole run, so that each thread can keep its sandbox between trials."""
    return Path(worker.local_directory, Path(scratch).name)


def _sweep_worker(scratch: str, dask_worker: "distributed.Worker") -> None:
    sweep(_scratch_on(dask_worker, scratch))


def _needs_absent_folder(request: TrialRequest) -> bool:
    task, conditions = request.task, request.conditions
    if Path(conditions.spec_dir).is_dir() and any(Path(conditions.spec_dir).iterdir()):
        return False
    code = f"{task.setup}\n{task.cleanup}\n{task.assertion.source if task.assertion else ''}"
    return bool(conditions.extra_path or re.search(r"CALIPER_SPEC_DIR|__file__", code))


def _error(kind: FaultKind, message: str) -> TrialResult:
    message = redact(message)
    return TrialResult("error", message, fault=Fault(kind, message))
