"""Lending absolute paths to one trial at a time, where no sandbox can give it its own.

What the host has at such a path is renamed for the trial, and renamed back after it.
"""

import json
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from caliper_opt.errors import Interrupted
from caliper_opt.sandbox.files import remove

JOURNAL = "borrowed.json"


@contextmanager
def turn(stop: threading.Event) -> Iterator[None]:
    """Held by one trial at a time, among all of this user's runs on the machine."""
    import filelock

    lock = filelock.FileLock(f"/tmp/caliper-opt-{os.getuid()}.lock")
    try:
        held = lock.acquire(cancel_check=stop.is_set)
    except filelock.Timeout:
        raise Interrupted("Stopped.") from None
    with held:
        yield


@contextmanager
def borrowed(paths: Sequence[str], root: Path, stop: threading.Event) -> Iterator[None]:
    with turn(stop):
        for path in map(Path, paths):
            _put_back(path)  # after a run that was killed and never resumed
        absent = [path for path in paths if not os.path.lexists(path)]
        (root / JOURNAL).write_text(json.dumps({"paths": paths, "absent": absent}))
        try:
            for path in map(Path, set(paths).difference(absent)):
                path.rename(_aside(path))
            yield
        finally:
            give_back(root)


def give_back(root: Path, crashed: bool = False) -> None:
    """Undo the loans of the trial in `root`."""
    journal = json.loads((root / JOURNAL).read_text() or "{}")
    for path in map(Path, journal.get("paths", ())):
        if crashed:
            _keep_newcomer(path)
        elif str(path) in journal["absent"]:
            remove(path)
        if os.path.lexists(_aside(path)):
            remove(path)
            _aside(path).rename(path)
    (root / JOURNAL).unlink()


def _put_back(path: Path) -> None:
    if os.path.lexists(_aside(path)):
        _keep_newcomer(path)
        _aside(path).rename(path)


def _keep_newcomer(path: Path) -> None:
    """After a crash, what is in the place of the user's file may be theirs too, so it is kept."""
    if os.path.lexists(_aside(path)) and os.path.lexists(path):
        path.rename(path.with_name(f"{path.name}.caliper-opt-{os.urandom(3).hex()}"))


def _aside(path: Path) -> Path:
    return path.with_name(f".{path.name}.caliper-opt-aside")
