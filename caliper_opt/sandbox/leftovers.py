"""Finding a trial's processes by the tag in their environment, wherever they have moved to."""

import contextlib
from collections.abc import Collection

import psutil

from caliper_opt.sandbox.files import within

TAG = "CALIPER_PROCESS_TAG"
_ROUNDS = 20  # a process may fork between being found and being ended


def running() -> frozenset[int]:
    return frozenset(psutil.pids())


def tagged(folder: str, older: Collection[int] = ()) -> list[psutil.Process]:
    """The processes of the trials in a folder. `older` ones are known not to be theirs."""
    found = []
    for pid in running().difference(older):
        with contextlib.suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if within(process.environ().get(TAG, ""), folder):
                found.append(process)
    return found


def end_tagged(folder: str, older: Collection[int] = ()) -> None:
    for _ in range(_ROUNDS):
        processes = tagged(folder, older)
        if not processes:
            return
        for process in processes:
            with contextlib.suppress(psutil.Error):
                process.kill()
