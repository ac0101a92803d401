"""Runs attempts at the same time, and hands back each as it ends."""

import queue
import threading
import time

from caliper_opt.errors import Interrupted
from caliper_opt.harness.attempts import Attempt, TrialAttempt, Work

TICK = 0.5
# A wait that overruns by this many seconds means that the machine slept or we were suspended.
SUSPENDED = 3.0


class Threads:
    """Daemons, because a call into an SDK cannot be cancelled and must not hold up exit.

    They last until `close`, because each keeps a sandbox between its trials.
    """

    def __init__(self, work: Work, inline: bool = False) -> None:
        """With `inline`, each attempt runs in the calling thread."""
        self._work = work
        self._inline = inline
        self._count = 0
        self._to_run: queue.SimpleQueue[Attempt | None] = queue.SimpleQueue()
        self._ended: queue.SimpleQueue[tuple[Attempt, BaseException | None]] = queue.SimpleQueue()
        self._running: dict[str, Attempt] = {}
        self._disturbed: set[str] = set()
        self._last_awake = time.time()

    def __len__(self) -> int:
        return len(self._running)

    def start(self, attempt: Attempt) -> None:
        if self._inline:
            attempt.run(self._work)
            self._ended.put((attempt, None))
        else:
            self._to_run.put(attempt)
            if self._count <= len(self._running):
                self._count += 1
                threading.Thread(target=self._serve, daemon=True).start()
        self._running[attempt.id] = attempt

    def close(self) -> None:
        for _ in range(self._count):
            self._to_run.put(None)

    def disturb(self) -> None:
        """Something other than the skill may have made the running agents fail."""
        self._disturbed.update(self._running)

    def next_ended(self, seconds: float = TICK) -> Attempt | None:
        """The next attempt to end within so many seconds. Raises whatever it raised."""
        try:
            attempt, error = self._ended.get(timeout=max(0, min(seconds, TICK)))
        except queue.Empty:
            return None
        finally:
            self._notice_suspension()
        del self._running[attempt.id]
        disturbed = attempt.id in self._disturbed
        self._disturbed.discard(attempt.id)
        if isinstance(error, Interrupted):
            return None
        if error:
            raise error
        if disturbed and isinstance(attempt, TrialAttempt):
            attempt.excuse()
        return attempt

    def _notice_suspension(self) -> None:
        now = time.time()
        if now - self._last_awake > TICK + SUSPENDED and not self._inline:
            self.disturb()
        self._last_awake = now

    def _serve(self) -> None:
        while attempt := self._to_run.get():
            try:
                attempt.run(self._work)
            except BaseException as error:
                self._ended.put((attempt, error))
            else:
                self._ended.put((attempt, None))
