"""The documented form of a proposer's answer, and reading edits from it."""

from typing import Any

from pydantic import BaseModel, ValidationError

from caliper_opt.records.skills import Edit

_TEXT = {"type": "string"}
# `why` comes first, so that a model names the cause before it writes the cure.
_EDIT_FIELDS = {
    "why": _TEXT,
    "file": _TEXT,
    "old": _TEXT,
    "new": _TEXT,
    "tasks": {"type": "array", "items": _TEXT},
}


def _exactly(fields: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": fields,
        "required": list(fields),
        "additionalProperties": False,
    }


SCHEMA = _exactly({"edits": {"type": "array", "items": _exactly(_EDIT_FIELDS)}})


class Answer(BaseModel):
    edits: list[Any]  # each is read alone, so that a bad one does not cost the others


class _Edit(BaseModel):
    old: str  # both are required: a guess would turn a replacement into a deletion
    new: str
    why: str | None = None
    file: str | None = None
    tasks: list[str] | str | None = None


def edits_in(answer: Answer) -> list[Edit]:
    """The well-formed edits. Raises ValueError if there were edits and none is."""
    edits = [edit for item in answer.edits if (edit := _read(item))]
    if answer.edits and not edits:
        raise ValueError('no edit has the form {"old": "...", "new": "...", "tasks": ["..."]}')
    return edits


def _read(item: object) -> Edit | None:
    try:
        edit = _Edit.model_validate(item)
    except ValidationError:
        return None
    tasks = (edit.tasks,) if isinstance(edit.tasks, str) else tuple(edit.tasks or ())
    return Edit(edit.old, edit.new, tasks, edit.why or "", edit.file or "")
