"""Which files an edit may reach, and whether they still work after it."""

import json
import re
from collections.abc import Callable
from functools import lru_cache
from pathlib import PurePosixPath

import yaml

from caliper_opt.errors import InvalidEdit
from caliper_opt.records.skills import File
from caliper_opt.skill import frontmatter
from caliper_opt.suite.assertions import parse_python

MAX_DESCRIPTION = 1024  # Codex cuts it there
_DESCRIPTIONS = ("description", "when_to_use")
_PROSE = {".md", ".markdown", ".mdx", ".txt", ".rst", ".adoc"}
_DATA = {".csv", ".tsv", ".json", ".yaml", ".yml", ".toml", ".xml", ".html", ".j2", ".tmpl"}
_DATA_FOLDERS = {"references", "reference", "assets", "templates", "examples", "resources"}
_NOT_PROSE = re.compile(r"requirements|constraints\.txt|cmakelists|licen[cs]e|notice", re.I)
_PARSERS: dict[str, Callable[[str], object]] = {
    ".py": parse_python,
    ".json": json.loads,
    ".yaml": yaml.compose,
    ".yml": yaml.compose,
}


def is_text(file: File) -> bool:
    try:
        return "\0" not in file.text
    except UnicodeDecodeError:
        return False


def is_reference(file: File) -> bool:
    """Something that the agent reads. Whatever might run, or configure a tool, is a script."""
    path = PurePosixPath(file.path.lower())
    if file.data.startswith(b"#!") or _NOT_PROSE.match(path.name):
        return False
    return path.suffix in _PROSE or (path.suffix in _DATA and path.parts[0] in _DATA_FOLDERS)


def check_syntax(before: File, after: File) -> None:
    if not _parses(after) and _parses(before):
        raise InvalidEdit(f"{after.path} would no longer parse")


def _parses(file: File) -> bool:
    parse = _PARSERS.get(PurePosixPath(file.path).suffix, str)
    try:
        parse(file.text.removeprefix("\ufeff"))
    except (ValueError, RecursionError, yaml.YAMLError):
        return False
    return True


def check_frontmatter(before: str, after: str, name: str) -> None:
    """An irregular original stays editable, but no edit may make it worse."""
    old_head, new_head = frontmatter.split(before)[0], frontmatter.split(after)[0]
    if not after.strip("\ufeff \t\r\n"):
        raise InvalidEdit("it leaves SKILL.md empty")
    if new_head == old_head:
        return
    if not new_head or new_head.find("---") > max(old_head.find("---"), before[:1] == "\ufeff"):
        raise InvalidEdit("the frontmatter must stay at the top, between two `---` lines")
    if new_head.count("---") > max(2, old_head.count("---")):
        raise InvalidEdit("some agents end the frontmatter at any `---`")
    old, new = frontmatter.parse(before), frontmatter.parse(after)
    if new.problem and not old.problem:
        raise InvalidEdit(
            f"the frontmatter would not be YAML ({new.problem}), so pi would drop the skill; "
            "put a description that holds `: ` in double quotes"
        )
    allowed = {"name": name} | old.fields if "name" in new.fields else old.fields
    for key in allowed | new.fields:
        if key not in _DESCRIPTIONS and allowed.get(key) != new.fields.get(key):
            raise InvalidEdit(f"it changes `{key}`; of the frontmatter only the description may")
    _check_description(*(frontmatter.field(text, "description") for text in (before, after)))
    if not _has_strict_description(new_head) and _has_strict_description(old_head):
        raise InvalidEdit("YAML would not read the description as text; put it in double quotes")


@lru_cache(maxsize=256)
def _has_strict_description(head: str) -> bool:
    """Our own reader takes `true`, `12` and `!tag` for text. The agents' readers do not."""
    try:
        return isinstance(next(yaml.safe_load_all(head))["description"], str)
    except (yaml.YAMLError, ValueError, RecursionError, StopIteration, KeyError, TypeError):
        return False


def _check_description(before: str, after: str) -> None:
    if not after:
        raise InvalidEdit("without a description, Codex and pi would drop the skill")
    if len(after) > max(MAX_DESCRIPTION, len(before)):
        raise InvalidEdit(f"the description would be over {MAX_DESCRIPTION:,} characters")
