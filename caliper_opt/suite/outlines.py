"""Recognise suites, and see what they point at, without loading or judging them."""

import glob
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from caliper_opt.errors import BadInput
from caliper_opt.suite.documents import Document
from caliper_opt.suite.paths import locate, read_bytes
from caliper_opt.suite.placeholders import PLACEHOLDER
from caliper_opt.suite.problems import Problem

_NAMES = (".eval.yaml", ".eval.yml", "evals.json")
_SIGNS = {
    ".yaml": (
        rb"(?m)(^|\")tasks\"? *:|^\xef\xbb\xbftasks",
        rb"\bprompt\b",
        rb"\b(assert|assert_script|expect|activates)\b",
    ),
    ".json": (rb'"(should_trigger|evals|tasks)"\s*:', rb'"(query|prompt)"\s*:'),
}


def is_suite(path: Path) -> bool:
    """By its name, or by its keys. A suite with a mistake in it is still a suite."""
    if path.name.lower().endswith(_NAMES):
        return True
    signs = _SIGNS.get(path.suffix.lower().replace(".yml", ".yaml"))
    try:
        data = read_bytes(path) if signs else b""
    except Problem:
        return False
    return bool(signs and all(re.search(sign, data) for sign in signs))


def answer_files(suite: Path) -> Iterator[Path]:
    """The assertions, tables and histories that a suite keeps in files."""
    for task in _entries(_outline(suite).get("tasks")):
        for key in ("assert", "assert_script", "cases", "history"):
            name = task.get(key) if isinstance(task, dict) else None
            if isinstance(name, str) and re.fullmatch(r"[^\n\0]{1,250}\.\w+", name.strip()):
                pattern = PLACEHOLDER.sub("*", glob.escape(str(locate(suite.parent, name))))
                yield from map(Path, glob.glob(pattern))  # noqa: PTH207


def names_skill(suite: Path, skill_file: Path, name: str) -> bool:
    outline = _outline(suite)
    single = outline.get("skill")
    single = single.get("path") if isinstance(single, dict) else single
    targets = (skill_file.resolve(), skill_file.parent.resolve())
    return outline.get("skill_name") == name or any(
        isinstance(entry, str) and "\0" not in entry and locate(suite.parent, entry) in targets
        for entry in (single, *_entries(outline.get("skills")))
    )


def _outline(suite: Path) -> dict[str, Any]:
    try:
        data = Document(suite).data
    except BadInput:
        return {}
    return data if isinstance(data, dict) else {}


def _entries(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
