"""Where skills are on disk, and which files of a folder are safe to hand to an agent."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from caliper_opt.errors import BadInput

SKILL_FILE = "SKILL.md"
CLUTTER = {".git", ".caliper", ".venv", "node_modules", "__pycache__", ".DS_Store"}
CLUTTER |= {".mypy_cache", ".pytest_cache", ".ruff_cache"}
_SECRET = re.compile(
    r"\.env(rc)?|\.env\.(?!example|sample|template).*|.+\.(env|pem|key|p12|pfx)"
    r"|id_(rsa|dsa|ecdsa|ed25519)|\.(netrc|npmrc|pypirc|ssh|aws|gnupg|git-credentials)"
    r"|\.?(credentials|secrets)\.(json|ya?ml|toml)"
)


def skill_file_in(folder: Path) -> Path | None:
    files = (folder / name for name in (SKILL_FILE, "skill.md", "Skill.md", "SKILL.MD"))
    return next(filter(os.path.isfile, files), None)


def find_skill_file(path: Path) -> Path:
    """The SKILL.md that `path` names or holds, as an absolute path."""
    found = path if os.path.isfile(path) else skill_file_in(path)  # noqa: PTH113
    if not found:
        raise BadInput(f"there is no SKILL.md at {path}. Give a skill's folder or its SKILL.md.")
    # If SKILL.md is itself a link, its folder is still the one that the link is in.
    return found.parent.resolve() / found.name


def skills_beside(suite: Path) -> list[Path]:
    """The skill whose folder holds the suite; or else those in the folders next to it."""
    folder = suite.parent
    if home := skill_file_in(folder) or skill_file_in(folder.parent):
        return [home]
    folders = (*sorted(folder.glob("*/")), *sorted(folder.glob("skills/*/")))
    return list(filter(None, map(skill_file_in, folders)))


def project_root(folder: Path) -> Path:
    """The repository that holds `folder`; or else the current folder, if that does."""
    for parent in (folder, *folder.parents):
        if (parent / ".git").exists():
            return parent
    near = folder.parent.parent if folder.parent.name == "skills" else folder.parent
    here = Path.cwd()
    is_project = near.is_relative_to(here) and here not in (Path.home(), Path(here.anchor))
    return here if is_project else near


def is_secret(name: str) -> bool:
    return bool(_SECRET.fullmatch(name))


def walk(folder: Path, keep: Callable[[Path], bool] = lambda _: True) -> Iterator[Path]:
    """Its files in order, through links but never round a loop of them."""

    def descend(current: Path, above: tuple[Path, ...]) -> Iterator[Path]:
        for entry in sorted(current.iterdir()):
            if entry.name in CLUTTER or not keep(entry):
                continue
            if entry.is_file():
                yield entry
            elif entry.is_dir():
                real = entry.resolve()
                if not any(parent.is_relative_to(real) for parent in above):
                    yield from descend(entry, (*above, real))

    try:
        yield from descend(folder, (folder.resolve(),))
    except OSError as error:
        raise BadInput(f"cannot read {error.filename}: {error.strerror}.") from None
