"""A read-only sandbox that a worker keeps between trials, with a program waiting in it.

Starting a sandbox and Python is most of what a trial costs. A check that only reads is sent to the
waiting program instead, and the trial's folders are moved into its sight for that long.
"""

import threading
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from caliper_opt.sandbox.base import Command, Finished
from caliper_opt.sandbox.boxes import TrialBox, open_box
from caliper_opt.sandbox.files import remove, walk
from caliper_opt.sandbox.layout import TRIAL
from caliper_opt.sandbox.process import converse, end

READY = b"ready"  # the line with which the program ends each reply

_thread = threading.local()  # bubblewrap ends with the thread that started it


class _Standby:
    def __init__(self, box: TrialBox, command: Command) -> None:
        self.key = _key(box, command)
        with ExitStack() as stack:
            self._box = stack.enter_context(open_box(box.isolation, box.stop, box.extra_path))
            self._process = self._box.start(replace(command, read_only=True))
            stack.callback(end, self._process)
            self.close = stack.pop_all().close
        self._unused = True

    @property
    def alive(self) -> bool:
        return self._process.poll() is None and self._box.root.exists()

    def ask(self, box: TrialBox, command: Command, greeting: bytes) -> Finished:
        theirs, ours = box.host_path(TRIAL), self._box.host_path(TRIAL)
        if self._unused:
            self._converse(box, command, greeting)  # until it replies, it needs its own folders
            remove(ours)
            self._unused = False
        theirs.rename(ours)
        try:
            return self._converse(box, command, command.stdin)
        finally:
            ours.rename(theirs)

    def _converse(self, box: TrialBox, command: Command, message: bytes) -> Finished:
        command = replace(command, stdin=message, on_line=lambda line: line == READY)
        return converse(self._process, command, box.stop)


def can_stand_in(box: TrialBox) -> bool:
    """Whether all that the trial has made is in its home and its work folder."""
    if not box.remaps or box.shared:
        return False
    tree = str(box.tree)
    made = {path[len(tree) :] for path, _ in walk(tree, {Path(TRIAL).name})}
    return made - box.mount_points == {TRIAL}


def ask_standby(box: TrialBox, command: Command, greeting: bytes) -> Finished:
    """Send the command's input to its program. A program that is new gets `greeting` first."""
    standby: _Standby | None = vars(_thread).pop("standby", None)
    if standby and not (standby.key == _key(box, command) and standby.alive):
        standby.close()
        standby = None
    standby = standby or _Standby(box, command)
    with ExitStack() as unless_it_replies:
        unless_it_replies.callback(standby.close)
        done = standby.ask(box, command, greeting)
        if done.code is None and not done.timed_out:
            unless_it_replies.pop_all()
            _thread.standby = standby
    return done


def _key(box: TrialBox, command: Command) -> object:
    return box.isolation, box.extra_path, command.argv, command.env, command.reveal
