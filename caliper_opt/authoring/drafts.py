"""A task as a model drafts it, with a solution that shows that it can be passed."""

import re
from collections.abc import Collection, Mapping
from itertools import count
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from caliper_opt.models.base import JsonSchema
from caliper_opt.models.structured import exactly
from caliper_opt.records.skills import File
from caliper_opt.records.tasks import Assertion, Task
from caliper_opt.redaction import clip, redact
from caliper_opt.suite.assertions import check_assertion, names_a_file
from caliper_opt.suite.fixtures import distinct, inline_file
from caliper_opt.suite.problems import Problem

MOST_CHARACTERS = 50_000  # in one draft
_TEXT = {"type": "string"}
_FILES = {"type": "array", "items": exactly({"path": _TEXT, "text": _TEXT})}


class Text(BaseModel):
    path: str
    text: str


class Draft(BaseModel, validate_by_name=True, coerce_numbers_to_str=True):
    name: str = ""
    kind: str = ""
    prompt: str
    files: list[Text] | dict[str, str] = []
    setup: str = ""
    code: str = Field(default="", validation_alias="assert")
    expect: list[str] | str = []
    answer: str = ""  # the solution: a right reply...
    writes: list[Text] | dict[str, str] = []  # ...and the files that go with it

    def task(self, name: str) -> Task:
        """Raises Problem where a suite would not take it."""
        if len(self.model_dump_json()) > MOST_CHARACTERS:
            raise Problem(f"it is longer than {MOST_CHARACTERS:,} characters.")
        if not self.prompt.strip():
            raise Problem("its prompt is blank.")
        criteria = [self.expect] if isinstance(self.expect, str) else self.expect
        return Task(
            name,
            redact(self.prompt),
            expect=tuple(redact(text).strip() for text in criteria if text.strip()),
            assertion=_assertion(redact(self.code).strip()),
            setup=redact(self.setup).strip(),
            files=distinct(inline_file(path, text) for path, text in _texts(self.files)),
            drafted=True,
        )

    def written(self) -> tuple[File, ...]:
        files = tuple(File(path, text.encode()) for path, text in _texts(self.writes))
        if any(".." in file.path.split("/") for file in files):
            raise Problem("its solution writes outside the work folder.")
        return files


class Drafts(BaseModel):
    tasks: list[Any]  # each is read alone, so that a bad one does not cost the others

    def readable(self) -> list[Draft]:
        return [draft for item in self.tasks if (draft := _read(item))]


def drafts_schema(**first: JsonSchema) -> JsonSchema:
    """The solution comes before the checks, so that a model has worked it out when it checks."""
    fields = {
        **first,
        "prompt": _TEXT,
        "files": _FILES,
        "answer": _TEXT,
        "writes": _FILES,
        "assert": _TEXT,
        "expect": {"type": "array", "items": _TEXT},
    }
    return exactly({"tasks": {"type": "array", "items": exactly(fields)}})


def as_shown(task: Task) -> dict[str, object]:
    """A task in the form that a model drafts them in."""
    fields: dict[str, object] = {
        "name": task.name,
        "earlier_conversation": [f"{turn.role}: {turn.text}" for turn in task.history],
        "prompt": task.prompt,
        "files": [{"path": file.path, "text": file_text(file)} for file in task.files],
        "setup": task.setup,
        "assert": task.assertion and task.assertion.source,
        "expect": task.expect,
    }
    loads = {} if task.activates is None else {"skills_that_should_load": task.activates}
    return {key: value for key, value in fields.items() if value} | loads


def file_text(file: File, limit: int = 4000) -> str:
    return "[binary]" if b"\0" in file.data else clip(file.data.decode(errors="replace"), limit)


def free_name(wanted: str, taken: Collection[str]) -> str:
    names = (f"{wanted}-{number}" if number > 1 else wanted for number in count(1))
    return next(name for name in names if name not in taken)


def slug(text: str) -> str:
    return "-".join(re.findall(r"[^\W_]+", redact(text).lower())[:6])[:48].strip("-")


def _read(item: object) -> Draft | None:
    if not isinstance(item, dict):
        return None
    try:
        return Draft.model_validate({k: v for k, v in item.items() if v is not None})
    except ValidationError:
        return None


def _assertion(source: str) -> Assertion | None:
    if not source:
        return None
    if names_a_file(source):
        raise Problem("its assertion is the name of a file, and not code.")
    check_assertion(source)
    return Assertion(source + "\n" * ("\n" in source))


def _texts(files: list[Text] | Mapping[str, str]) -> list[tuple[str, str]]:
    pairs = [(f.path, f.text) for f in files] if isinstance(files, list) else files.items()
    return [(redact(path), redact(text)) for path, text in pairs]
