"""The difference between two versions of a skill, as `git apply` and `patch` read it."""

import difflib
import io
from collections.abc import Iterator

from caliper_opt.records.skills import File, Skill


def unified_diff(a: Skill, b: Skill) -> str:
    before, after = ({file.path: file for file in skill.files} for skill in (a, b))
    return "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
        for path in before | after
        for line in _file_diff(before.get(path), after.get(path))
    )


def _file_diff(a: File | None, b: File | None) -> Iterator[str]:
    if a == b:
        return
    names = (f"a/{a.path}" if a else "/dev/null", f"b/{b.path}" if b else "/dev/null")
    try:
        yield from difflib.unified_diff(_lines(a), _lines(b), *names)
    except UnicodeDecodeError:
        yield f"Binary files {names[0]} and {names[1]} differ\n"


def _lines(file: File | None) -> list[str]:
    # Unlike splitlines, this breaks at line feeds alone.
    return io.StringIO(file.text if file else "", newline="\n").readlines()
