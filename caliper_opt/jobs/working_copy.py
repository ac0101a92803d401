"""The user's own copy of a skill: reading it, and replacing its files all or none."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from caliper_opt.errors import BadInput, CannotRun
from caliper_opt.records.skills import Skill


def locations(skill_file: Path, skill: Skill) -> dict[str, Path]:
    """Where each of a skill's files is, by its path in the skill."""
    beside = {file.path: skill_file.parent / file.path for file in skill.files}
    return beside | {skill.files[0].path: skill_file}


def read_like(skill_file: Path, like: Skill) -> Skill:
    """Today's content of the files that `like` has, less those that are gone."""
    if not skill_file.is_file():
        raise BadInput(f"{skill_file}: the skill is no longer here. Put it back and try again.")
    paths = locations(skill_file, like)
    present = (file for file in like.files if paths[file.path].is_file())
    try:
        files = tuple(replace(file, data=paths[file.path].read_bytes()) for file in present)
    except OSError as error:
        raise CannotRun(f"{error.filename}: {error.strerror}.") from error
    return Skill(like.name, files)


def contents(skill: Skill) -> dict[str, bytes]:
    return {file.path: file.data for file in skill.files}


def write(skill_file: Path, before: Skill, after: Skill) -> None:
    """Links are followed, and modes and owners kept. On any failure the files are as they were."""
    paths, old = locations(skill_file, after), contents(before)
    changed = {
        paths[path].resolve(): (old[path], data)
        for path, data in contents(after).items()
        if data != old[path]
    }
    try:
        _swap(changed)
    except OSError as error:
        place = Path(error.filename).parent if error.filename else skill_file.parent
        raise CannotRun(f"{place}: {error.strerror}. Nothing was changed.") from error


def _swap(changed: Mapping[Path, tuple[bytes, bytes]]) -> None:
    with ExitStack() as staging:
        # Both sides are written first, so that going back needs no room on the disk.
        staged = {
            path: [staging.enter_context(_staged(path, data)) for data in sides]
            for path, sides in changed.items()
        }
        for path, (old, _) in changed.items():
            if path.read_bytes() != old:
                raise CannotRun(f"{path} changed just now. Nothing was written; try again.")
        with ExitStack() as undo:
            for path, (spare, fresh) in staged.items():
                undo.callback(spare.replace, path)
                fresh.replace(path)
            undo.pop_all()


@contextmanager
def _staged(target: Path, data: bytes) -> Iterator[Path]:
    descriptor, name = tempfile.mkstemp(prefix=".caliper-opt-", dir=target.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        with suppress(PermissionError):  # only root may give a file away
            os.chown(name, target.stat().st_uid, target.stat().st_gid)
        shutil.copymode(target, name)
        yield Path(name)
    finally:
        Path(name).unlink(missing_ok=True)
