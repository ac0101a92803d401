"""Apply anchored edits, changing only the bytes that they name."""

import re
from collections.abc import Sequence

from caliper_opt.errors import InvalidEdit
from caliper_opt.records.skills import Edit, File, Skill

BOM = "\ufeff"


def apply_edits(skill: Skill, edits: Sequence[Edit]) -> Skill:
    """Each edit applies to the result of those before it."""
    texts: dict[int, str] = {}
    files = list(skill.files)
    try:
        for edit in edits:
            index = file_index(skill, edit.file)
            texts[index] = edit_text(texts.get(index, files[index].text), edit.old, edit.new)
        for index, text in texts.items():
            files[index] = File(files[index].path, text.encode(), files[index].executable)
    except UnicodeError:
        raise InvalidEdit("the file or the new text is not UTF-8") from None
    return Skill(skill.name, tuple(files))


def file_index(skill: Skill, path: str) -> int:
    """Where the file that an edit names is in `skill.files`."""
    path = path.removeprefix("./")
    if path.lower() in ("", "skill.md"):
        return 0
    for index, file in enumerate(skill.files):
        if file.path == path:
            return index
    raise InvalidEdit(f"the skill has no file {path!r}")


def edit_text(text: str, old: str, new: str) -> str:
    """Any kind of line end in `old` matches those in `text`; `new` gets those of `text`."""
    old, new = _plain(old), _plain(new)
    if "\r" in text and "\n" not in text:  # its lines end in CR alone
        return edit_text(*(part.replace("\r", "\n") for part in (text, old, new))).replace(
            "\n", "\r"
        )
    if not old:
        if text.removeprefix(BOM) and new and not text.endswith("\n") and new[0] != "\n":
            new = f"\n{new}"
        start = end = len(text)
    else:
        start, end = _locate(text, old)
    if "\r" in text:
        new = new.replace("\n", _line_end(text, start))
    return text[:start] + new + text[end:]


def _plain(text: str) -> str:
    return text.removeprefix(BOM).replace("\r\n", "\n")


def _locate(text: str, old: str) -> tuple[int, int]:
    plain = text.replace("\r\n", "\n") if "\r" in text else text
    start = plain.find(old)
    if start < 0:
        raise InvalidEdit("its `old` text is not in the file")
    if plain.find(old, start + 1) >= 0:
        raise InvalidEdit("its `old` text is in the file more than once")
    if plain is text:
        return start, start + len(old)
    return _restore(text, start), _restore(text, start + len(old))


def _restore(text: str, offset: int) -> int:
    """Turn an offset that counts CRLF as one character into an offset in `text`."""
    for line_end in re.finditer("\r\n", text):
        if line_end.start() >= offset:
            break
        offset += 1
    return offset


def _line_end(text: str, at: int) -> str:
    """The end of the line that holds `at`, or else of the line before."""
    found = text.find("\n", at)
    if found < 0:
        found = text.rfind("\n")
    return "\r\n" if found > 0 and text[found - 1] == "\r" else "\n"
