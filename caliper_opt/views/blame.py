"""`blame`: each line of a skill beside the edit that wrote it."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence

from rich.text import Text

from caliper_opt.jobs.blame import Blame, Evidence, Line
from caliper_opt.views import edits, numbers, terminal, wording
from caliper_opt.views.documents import Document
from caliper_opt.views.terminal import plain, styled


def print_blame(blame: Blame) -> None:
    out = terminal.console()
    labels = {evidence.edit.id: _label(evidence) for evidence in blame.evidence}
    for index, (path, lines) in enumerate(blame.files.items()):
        place = blame.skill_path.parent / path if index else blame.skill_path
        out.print(styled("\n" * bool(index) + wording.near(place), "bold"))
        out.print(Text("\n").join(_annotated(lines, labels, out.width)), soft_wrap=True)
    if blame.evidence:
        notes = "\n".join(line for each in blame.evidence for line in _explained(each, out.width))
        out.print(
            styled(notes), styled(f"\n{edits.SEARCH_CAVEAT}", "dim"), sep="\n", soft_wrap=True
        )


def blame_json(blame: Blame) -> Document:
    return {
        "skill_path": str(blame.skill_path),
        "lines": [
            {
                "file": path,
                "line": number,
                "text": line.text,
                "author": "edit" if line.edit else "user",
                "edit": line.edit,
            }
            for path, lines in blame.files.items()
            for number, line in enumerate(lines, 1)
        ],
        "edits": [
            edits.edit_json(evidence.edit)
            | {
                "version": evidence.version,
                "confirmation": edits.confirmation_json(evidence.confirmation),
            }
            for evidence in blame.evidence
        ],
    }


def _explained(evidence: Evidence, width: int) -> Iterator[str]:
    """Plain lines, since a rich table for each of hundreds of edits takes seconds."""
    edit = evidence.edit
    yield f"\nEdit {edit.id}, in version {numbers.short(evidence.version)}"
    for label, text in (
        ("Reason", edit.why),
        ("Search", edits.estimate_phrase(edit)),
        ("Confirmed", edits.confirmation_phrase(evidence.confirmation)),
    ):
        margin = f"  {label:<{terminal.LABEL_WIDTH}}  "
        yield from textwrap.wrap(
            plain(text), width, initial_indent=margin, subsequent_indent=" " * len(margin)
        )


def _label(evidence: Evidence) -> tuple[str, str]:
    edit = evidence.edit
    estimate = "" if edit.estimate is None else f" est. {numbers.points(edit.estimate)}"
    return numbers.short(edit.id) + estimate, "green" if evidence.confirmation else "yellow"


def _annotated(
    lines: Sequence[Line], labels: Mapping[str, tuple[str, str]], width: int
) -> Iterator[Text]:
    label_width = max((len(label) for label, _ in labels.values()), default=len("yours"))
    number_width = len(str(len(lines)))
    room = max(width - label_width - number_width - len("  │ "), 20)
    for number, line in enumerate(lines, 1):
        label, style = labels[line.edit] if line.edit else ("yours", "dim")
        margin = f"{label:<{label_width}} {number:>{number_width}}"
        for piece in textwrap.wrap(plain(line.text), room, break_on_hyphens=False) or [""]:
            yield Text.assemble((f"{margin} │", style), f" {piece}".rstrip())
            margin = " " * len(margin)
