"""A task's `setup` and `cleanup`."""

import contextlib
import select
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from caliper_opt.errors import Faulted, Interrupted
from caliper_opt.records.engines import Fault
from caliper_opt.sandbox import leftovers
from caliper_opt.sandbox.base import Command
from caliper_opt.sandbox.boxes import TrialBox
from caliper_opt.sandbox.files import read_ends
from caliper_opt.sandbox.process import TICK, Process, end
from caliper_opt.sandbox.suite_code import SuiteCode

HOOK_TIMEOUT = 600.0
_GRACE = 3.0  # seconds for `cleanup` once the run has been stopped

# One shell runs both hooks and waits between them, so a server from `setup` lives through the
# trial and `cleanup` can end it by its id. The wait also ends if this process dies.
_KEEPER = """
trap : TERM PIPE
/bin/sh -c "$1" setup </dev/null >&2; echo $?
read -r line
[ -z "$2" ] || /bin/sh -c "$2" cleanup </dev/null >&2; echo $?
kill -s KILL 0
"""
_GIT_IDENTITY = "[user]\nname = Trial\nemail = trial@example.com\n"


@contextlib.contextmanager
def hooks(code: SuiteCode) -> Iterator[Process | None]:
    """Run `setup`, then the body, then `cleanup`. Raises Faulted if `setup` fails."""
    box, task = code.box, code.task
    if not task.setup and not task.cleanup:
        yield None
        return
    if "git" in task.setup:  # `git commit` needs a name, and the user's own file is hidden
        box.place("~/.gitconfig").write_text(_GIT_IDENTITY)
    argv = ["/bin/sh", "-c", _KEEPER, "hooks", task.setup, task.cleanup]
    log = box.root / "hooks.log"
    with log.open("wb") as output:
        keeper = box.start(code.command(Command(argv, HOOK_TIMEOUT)), output)
    try:
        _await_setup(keeper, box, log)
        yield keeper
    finally:
        if task.cleanup:
            _await_cleanup(keeper, box)
        end(keeper)


def left_running(keeper: Process, box: TrialBox) -> bool:
    """Whether `setup` has left a process behind."""
    family = psutil.Process(keeper.pid).children(recursive=True)
    for process in {*family, *leftovers.tagged(str(box.root))}:
        with contextlib.suppress(psutil.Error):
            if _KEEPER not in process.cmdline():
                return True
    return False


def _await_setup(keeper: Process, box: TrialBox, log: Path) -> None:
    deadline = time.monotonic() + HOOK_TIMEOUT
    while (status := _next_status(keeper)) is None and time.monotonic() < deadline:
        if box.stop.is_set():
            raise Interrupted("Stopped.")
    if status == "0":
        return
    output = b"\n".join(read_ends(str(log), log.stat(), 2000)).decode(errors="replace").strip()
    if status is None:
        raise Faulted(Fault("task", f"`setup` ran for over {HOOK_TIMEOUT:g} seconds. {output}"))
    if not status:
        raise Faulted(Fault("transient", f"The sandbox failed during `setup`. {output}"))
    raise Faulted(Fault("task", f"`setup` exited with status {status}. {output}".strip()))


def _await_cleanup(keeper: Process, box: TrialBox) -> None:
    """Its status is not looked at: the trial has been scored, and its files are about to go."""
    assert keeper.stdin
    keeper.stdin.close()
    deadline = time.monotonic() + HOOK_TIMEOUT
    while _next_status(keeper) is None and time.monotonic() < deadline:
        if box.stop.is_set():
            deadline = min(deadline, time.monotonic() + _GRACE)


def _next_status(keeper: Process) -> str | None:
    """A hook's exit status; empty if the keeper has gone; None if there is no news yet."""
    assert keeper.stdout
    poll = select.poll()
    poll.register(keeper.stdout, select.POLLIN)
    return keeper.stdout.readline().decode().strip() if poll.poll(TICK * 1000) else None
