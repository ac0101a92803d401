"""The user's own skills and instructions, for a suite that asks for them."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from caliper_opt.agents.common import put
from caliper_opt.errors import BadInput
from caliper_opt.records.skills import Skill
from caliper_opt.sandbox.base import Box
from caliper_opt.skill.loading import load_skill


def own_skills(folders: Iterable[Path], excluded: Collection[str]) -> list[Skill]:
    """Those in the folders, but never another copy of one of the suite's."""
    found = [pair for folder in folders for pair in _skills_in(folder)]
    kept = {s.name: s for place, s in found if place not in excluded and s.name not in excluded}
    return list(kept.values())


def holds_skill(folder: Path, names: Collection[str]) -> bool:
    return any(place in names or skill.name in names for place, skill in _skills_in(folder))


def copy_in(
    box: Box, source: Path, target: str, patterns: Iterable[str], excluded: Collection[str] = ()
) -> None:
    for path in (path for pattern in patterns for path in source.glob(pattern)):
        if path.is_file() and path.stem not in excluded:
            put(box, f"{target}/{path.relative_to(source).as_posix()}", path.read_bytes())


@cache
def _skills_in(folder: Path) -> list[tuple[str, Skill]]:
    """Each with the name of its folder. Read once, so that every trial gets the same."""
    skills = []
    for place in sorted(folder.glob("[!.]*/")):
        with suppress(BadInput):  # an agent passes over a folder that is not a skill, too
            skills.append((place.name, load_skill(place)))
    return skills
