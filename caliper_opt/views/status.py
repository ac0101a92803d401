"""The output of `status`."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from caliper_opt.jobs.status import Status
from caliper_opt.records.evidence import Conclusion
from caliper_opt.views import plan, terminal, wording
from caliper_opt.views.documents import Document, print_json, run_json

NOTES_SHOWN = 3


def print_statuses(statuses: Sequence[Status], runs_dir: Path, as_json: bool) -> None:
    if as_json:
        print_json(_document(statuses[-1]) | {"runs": [_document(each) for each in statuses]})
        return
    for status in statuses:
        run, ending = status.progress.run, status.ending
        lines = [plan.opening(status.progress), f"{status.state}: {_standing(status)}"]
        if not ending:
            lines += [note.text for note in status.progress.notes[-NOTES_SHOWN:]]
        for line in lines:
            terminal.console().print(terminal.styled(line))
        if status.state == "stopped":
            terminal.print_commands([("Go on", wording.command(f"resume {run.id}", runs_dir))])


def _standing(status: Status) -> str:
    if status.ending is None:
        return plan.progress_line(status.progress)
    if isinstance(status.ending.result, Conclusion):
        return wording.verdict_sentence(status.ending.result)
    return wording.spend_phrase(status.ending.spend)


def _document(status: Status) -> Document:
    progress = status.progress
    return {
        **run_json(progress.run),
        **asdict(progress.budget.spend),
        "state": status.state,
        "phase": progress.phase,
        "trials_in_all": progress.trials_in_all,
        "best": progress.best,
        "limits": asdict(progress.budget.limits),
        "notes": [note.text for note in progress.notes],
    }
