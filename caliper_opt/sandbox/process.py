"""Running one process with capped output, a deadline and a prompt stop."""

import contextlib
import os
import selectors
import signal
import subprocess
import threading
import time
from collections.abc import Callable

from caliper_opt.errors import Interrupted
from caliper_opt.redaction import cut_notice
from caliper_opt.sandbox.base import Command, Finished

MAX_OUTPUT = 1_000_000  # bytes kept of each stream
MAX_LINE = 32_000_000  # bytes of one line that reach `on_line`
TICK = 0.2  # seconds; an Event has no descriptor to select on, so it is looked at this often
_CHUNK = 65536

Process = subprocess.Popen[bytes]


class Capture:
    """Keeps the start and the end of a stream."""

    def __init__(self, limit: int = MAX_OUTPUT) -> None:
        self._half = limit // 2
        self._kept = bytearray()
        self._dropped = 0

    def add(self, chunk: bytes) -> None:
        self._kept += chunk
        if len(self._kept) > 4 * self._half:
            self._trim()

    def text(self) -> str:
        self._trim()
        notice = cut_notice(self._dropped, "bytes").encode() if self._dropped else b""
        return (self._kept[: self._half] + notice + self._kept[self._half :]).decode(
            errors="replace"
        )

    def _trim(self) -> None:
        excess = max(0, len(self._kept) - 2 * self._half)
        del self._kept[self._half : self._half + excess]
        self._dropped += excess


class Lines:
    """Hands a stream to a listener line by line, until the listener has heard enough."""

    def __init__(self, listener: Callable[[bytes], bool | None]) -> None:
        self._listener = listener
        self._partial = bytearray()
        self.enough = False

    def add(self, chunk: bytes) -> None:
        """An empty chunk is the end of the stream."""
        *ends, rest = (chunk or (b"\n" if self._partial else b"")).split(b"\n")
        for end in ends:
            self._extend(end)
            line, self._partial = bytes(self._partial), bytearray()
            self.enough = self.enough or bool(self._listener(line))
        self._extend(rest)

    def _extend(self, piece: bytes) -> None:
        self._partial += piece[: MAX_LINE - len(self._partial)]


class Pipes:
    """Feeds a process and reads it at once, so that neither side blocks the other."""

    def __init__(self, process: Process, command: Command, last_input: bool) -> None:
        assert process.stdin and process.stdout and process.stderr
        self.stdout, self.stderr = Capture(), Capture()
        self.lines = Lines(command.on_line) if command.on_line else None
        self._stdin, self._unsent = process.stdin, memoryview(command.stdin)
        self._last_input = last_input
        self._selector = selectors.PollSelector()
        self._selector.register(process.stdout, selectors.EVENT_READ, self.stdout)
        self._selector.register(process.stderr, selectors.EVENT_READ, self.stderr)
        self._selector.register(process.stdin, selectors.EVENT_WRITE)
        os.set_blocking(process.stdin.fileno(), False)

    @property
    def open(self) -> bool:
        return bool(self._selector.get_map())

    def pump(self, wait: float) -> bool:
        """Move what is ready. Returns whether anything was."""
        ready = self._selector.select(wait)
        for key, _ in ready:
            if key.data is None:
                self._send()
            else:
                self._receive(key.fd, key.data)
        return bool(ready)

    def drain(self) -> None:
        """Take what a finished process left, though a child of it may still hold the pipes."""
        deadline = time.monotonic() + 1
        while self.open and self.pump(0) and time.monotonic() < deadline:
            pass
        if self.lines:
            self.lines.add(b"")

    def _send(self) -> None:
        try:
            self._unsent = self._unsent[os.write(self._stdin.fileno(), self._unsent[:_CHUNK]) :]
        except BrokenPipeError:
            self._unsent = memoryview(b"")
        if not self._unsent:
            self._selector.unregister(self._stdin)
            if self._last_input:
                self._stdin.close()

    def _receive(self, descriptor: int, capture: Capture) -> None:
        chunk = os.read(descriptor, _CHUNK)
        capture.add(chunk)
        if self.lines and capture is self.stdout:
            self.lines.add(chunk)
        if not chunk:
            self._selector.unregister(descriptor)


def finish(process: Process, command: Command, stop: threading.Event) -> Finished:
    """See a process, started in its own session with three pipes, to its end."""
    try:
        return converse(process, command, stop, last_input=True)
    finally:
        end(process)


def converse(
    process: Process, command: Command, stop: threading.Event, last_input: bool = False
) -> Finished:
    """Send the input, and read until the process exits or the command has what it wants."""
    pipes = Pipes(process, command, last_input)
    timed_out = _follow(process, pipes, command, stop)
    code = process.poll()
    pipes.drain()
    if code is not None and code < 0:
        code = 128 - code  # as a shell and bubblewrap report a signal
    return Finished(code, pipes.stdout.text(), pipes.stderr.text(), timed_out)


def end(process: Process) -> None:
    """End a process and its group. Under bubblewrap that ends its whole process tree."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    for pipe in filter(None, (process.stdin, process.stdout, process.stderr)):
        pipe.close()
    process.wait()


def _follow(process: Process, pipes: Pipes, command: Command, stop: threading.Event) -> bool:
    """Returns when the process has exited or must be ended, and says whether its time ran out."""
    deadline = time.monotonic() + command.timeout
    while process.poll() is None:
        if stop.is_set():
            raise Interrupted("Stopped.")
        if (pipes.lines and pipes.lines.enough) or (command.should_end and command.should_end()):
            return False
        wait = min(TICK, deadline - time.monotonic())
        if wait <= 0:
            return True
        if pipes.open:
            pipes.pump(wait)
        else:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(wait)
    return False
