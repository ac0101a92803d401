"""Answers that no check should accept."""

import json
import string
from collections.abc import Sequence
from dataclasses import replace

from caliper_opt.records.skills import File
from caliper_opt.records.tasks import Task
from caliper_opt.records.trials import Episode, Step

NONSENSE = "Zorblat quuxed vy wumpy gnarfle, fwip Blixvy flurped oggly glimwock snurds."

_SHIFTED = str.maketrans(
    string.ascii_lowercase + string.ascii_uppercase + string.digits,
    "".join(
        letters[3:] + letters[:3]
        for letters in (string.ascii_lowercase, string.ascii_uppercase, string.digits)
    ),
)


def said(task: Task, answer: str) -> Episode:
    """An agent that loaded the right skills, used no tool, and gave this answer."""
    steps = (Step("user", task.prompt), Step("assistant", answer))
    return Episode(answer, steps, activated=task.activates or ())


def idle(task: Task) -> Episode:
    return Episode("", (Step("user", task.prompt),), activated=())


def spoiled(episode: Episode, written: Sequence[File]) -> tuple[Episode, tuple[File, ...]]:
    """The same work with its form kept and its content garbled."""
    steps = tuple(s if s.kind == "user" else replace(s, text=_spoil(s.text)) for s in episode.steps)
    files = tuple(replace(file, data=_spoil_file(file)) for file in written)
    return replace(episode, answer=_spoil(episode.answer), steps=steps), files


def _spoil_file(file: File) -> bytes:
    text = file.data.decode(errors="replace")
    header, line_end, rows = text.partition("\n")
    if file.path.lower().endswith((".csv", ".tsv")) and rows.strip():
        return (header + line_end + _garble(rows)).encode()
    return _spoil(text).encode()


def _spoil(text: str) -> str:
    try:
        value = json.loads(text)
        if isinstance(value, dict | list) and (wrong := _wrong_values(value)) != value:
            return json.dumps(wrong)
    except (ValueError, RecursionError):
        pass
    return _garble(text)


def _wrong_values(value: object) -> object:
    match value:
        case dict():
            return {key: _wrong_values(item) for key, item in value.items()}
        case list():
            return [_wrong_values(item) for item in value]
        case bool():
            return not value
        case int() | float():
            return 2 * abs(value) + 3
        case str():
            return _garble(value)
    return value


def _garble(text: str) -> str:
    """Letters of other alphabets, which have no shift, are blotted out."""
    shifted = "".join(c if c.isascii() or not c.isalnum() else "x" for c in text).translate(
        _SHIFTED
    )
    return NONSENSE if shifted == text else shifted
