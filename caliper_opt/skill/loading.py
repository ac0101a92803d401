"""Read a skill's folder, leaving out what an agent must not get."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from caliper_opt.errors import BadInput
from caliper_opt.records.skills import File, Skill
from caliper_opt.skill import frontmatter

SKILL_FILE = "SKILL.md"
_CLUTTER = {".git", ".caliper", ".venv", "node_modules", "__pycache__"}


def find_skill_file(path: Path) -> Path:
    """The SKILL.md that `path` names or holds."""
    if path.is_file():
        return Path(os.path.abspath(path))
    for name in (SKILL_FILE, "skill.md"):
        if (path / name).is_file():
            return Path(os.path.abspath(path / name))
    raise BadInput(f"{path}: no SKILL.md here. Give a skill's folder or its SKILL.md.")


def skill_from_text(text: str) -> Skill:
    return Skill(_name(text, "skill"), (File(SKILL_FILE, text.encode()),))


def load_skill(path: Path, exclude: Sequence[str] = (), forbidden: Sequence[str] = ()) -> Skill:
    main = find_skill_file(path)
    first = File(SKILL_FILE, main.read_bytes())
    others = [
        File(file.relative_to(main.parent).as_posix(), file.read_bytes(), os.access(file, os.X_OK))
        for file in _walk(main.parent)
        if file != main and str(file) not in exclude and not file.name.endswith(".eval.yaml")
    ]
    return Skill(_name(first.text, main.parent.name), (first, *others))


def _walk(folder: Path) -> Iterator[Path]:
    for entry in sorted(folder.iterdir()):
        if entry.is_file():
            yield entry
        elif entry.is_dir() and entry.name not in {*_CLUTTER, "evals", "runs"}:
            yield from _walk(entry)


def _name(text: str, folder: str) -> str:
    """The skill's name, made safe for use as a folder's."""
    names = (frontmatter.field(text, "name"), folder, "skill")
    return next(filter(None, (re.sub(r"[^\w.-]+", "-", name).strip(".-")[:64] for name in names)))
