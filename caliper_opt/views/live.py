"""A run while it goes: a live line at a terminal, and plain lines in a log. All on stderr."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from caliper_opt.errors import Interrupted
from caliper_opt.jobs.progress import Progress
from caliper_opt.jobs.watching import Watcher
from caliper_opt.records.evidence import Decision, Plan
from caliper_opt.records.proposals import VettedProposal
from caliper_opt.records.runs import Note, Record
from caliper_opt.records.trials import Trial
from caliper_opt.views import numbers, plan, terminal

PRICING_TRIALS = 3
SECONDS_BETWEEN_LINES = 15


class LiveWatcher(Watcher):
    def __init__(self, approve: Callable[[], bool] | None = None) -> None:
        """`approve` is asked once, after the first plan has been shown."""
        self._approve = approve
        self._live: Live | None = None

    @contextmanager
    def watching(self, progress: Progress) -> Iterator[None]:
        self._progress = progress
        self._last_line = time.monotonic()
        self._plan_is_due = progress.run.kind == "improve" and not progress.budget.scored
        if sys.stdout.isatty() and sys.stderr.isatty():
            self._live = Live(self._display(), console=terminal.console(True), transient=True)
            self._live.start(refresh=True)
        try:
            self._introduce(progress)
            yield
        finally:
            if self._live:
                with suppress(OSError):
                    self._live.stop()
            self._live = None

    def tell(self, record: Record) -> None:
        if line := _event(record):
            self.announce(line)
        if self._plan_is_due and self._progress.budget.scored >= PRICING_TRIALS:
            self._plan_is_due = False
            self._show_plan()
        if self._live:
            self._live.update(self._display())
        elif (
            isinstance(record, Trial) and time.monotonic() - self._last_line > SECONDS_BETWEEN_LINES
        ):
            self.announce(plan.progress_line(self._progress))

    def _introduce(self, progress: Progress) -> None:
        self.announce(plan.opening(progress, resumed=progress.budget.spend.trials > 0))
        for note in progress.notes:
            if note.kind != "stopped":
                self.announce(note.text)
        if self._plan_is_due and self._approve:
            self.announce("After a few trials it shows the plan, and asks. (--yes does not ask.)")

    def _show_plan(self) -> None:
        self.announce(plan.outlook_sentences(self._progress.outlook(), self._progress.run))
        if approve := self._approve:
            self._approve = None
            if self._live:
                self._live.stop()
            if not approve():
                raise Interrupted("Stopped at the plan.")
            if self._live:
                self._live.start()

    def _display(self) -> Table:
        progress, grid = self._progress, Table.grid(padding=(0, 1))
        bar = ProgressBar(progress.trials_in_all, progress.budget.spend.trials, width=12)
        grid.add_row(bar, terminal.styled(plan.progress_line(progress)))
        return grid

    def announce(self, text: str) -> None:
        self._last_line = time.monotonic()
        with suppress(OSError):  # a closed terminal or pipe must not cost a trial
            if self._live:
                self._live.console.print(terminal.styled(text))
            else:
                print(terminal.plain(text), file=sys.stderr, flush=True)


def _event(record: Record) -> str:
    match record:
        case Note(kind="info" | "warning"):
            return record.text
        case VettedProposal(error=""):
            refused = sum(bool(edit.problem) for edit in record.edits)
            proposed = f"Proposed {numbers.count(len(record.edits), 'edit')}"
            return f"{proposed}; the guards refused {refused}." if refused else f"{proposed}."
        case VettedProposal():
            return f"No proposal: {record.error[:200]}"
        case Decision():
            edits = ", ".join(edit[:8] for edit in record.edits)
            return f"{'Kept' if record.kept else 'Dropped'} {edits}: {record.reason}"
        case Plan(phase="confirm"):
            return f"Confirming the best version on {len(record.slots):,} fresh trials."
    return ""
