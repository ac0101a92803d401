"""The documented form of a proposer's answer, and reading edits from it."""

from typing import Any

from pydantic import BaseModel, ValidationError, field_validator

from caliper_opt.models.structured import exactly
from caliper_opt.records.skills import Edit

FORM = 'A proposer answers {"edits": [{"old": "", "new": "text", "tasks": ["name"]}]}.'

_TEXT = {"type": "string"}
# `why` comes first, so that a model names the cause before it writes the cure.
_EDIT_FIELDS = {
    "why": _TEXT,
    "file": _TEXT,
    "old": _TEXT,
    "new": _TEXT,
    "tasks": {"type": "array", "items": _TEXT},
}
SCHEMA = exactly({"edits": {"type": "array", "items": exactly(_EDIT_FIELDS)}})


class Answer(BaseModel):
    edits: list[Any]  # each is read alone, so that a bad one does not cost the others

    @field_validator("edits")
    @classmethod
    def _not_all_malformed(cls, items: list[Any]) -> list[Any]:
        if items and not any(map(_read, items)):
            raise ValueError("none is well formed")
        return items

    def well_formed(self) -> list[Edit]:
        return [edit for item in self.edits if (edit := _read(item))]


class _Edit(BaseModel):
    old: str  # both are required: a guess would turn a replacement into a deletion
    new: str
    why: str | None = None
    file: str | None = None
    tasks: list[str] | str | None = None


def _read(item: object) -> Edit | None:
    try:
        edit = _Edit.model_validate(item)
    except ValidationError:
        return None
    tasks = (edit.tasks,) if isinstance(edit.tasks, str) else tuple(edit.tasks or ())
    return Edit(edit.old, edit.new, tasks, edit.why or "", edit.file or "")
