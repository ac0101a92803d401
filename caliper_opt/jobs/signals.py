"""Ctrl-C, SIGTERM and SIGHUP all ask for the same orderly stop."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def on_stop_signals(handle: Callable[[], None]) -> Iterator[None]:
    """A signal that is being ignored, as under nohup, stays ignored."""
    in_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if in_main else ()
    earlier = {
        number: signal.signal(number, lambda *_: handle())
        for number in numbers
        if signal.getsignal(number) not in (signal.SIG_IGN, None)
    }
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def interrupt() -> None:
    raise KeyboardInterrupt
