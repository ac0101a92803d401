"""How a caller follows a run."""

from collections.abc import Iterator
from contextlib import contextmanager

from caliper_opt.jobs.progress import Progress
from caliper_opt.records.runs import Record


class Watcher:
    """This one shows nothing. A subclass may raise Interrupted from `tell` to stop the run."""

    @contextmanager
    def watching(self, progress: Progress) -> Iterator[None]:
        """Open while trials run."""
        yield

    def announce(self, text: str) -> None:
        """Slow work that comes before the trials."""

    def tell(self, record: Record) -> None:
        """Each new record, once it is stored and counted in the progress."""
