"""What must stay visible for the programs on a PATH to run, when they live in a hidden folder."""

import os
from collections.abc import Iterator
from pathlib import Path

_PROGRAM_FOLDERS = ("bin", "sbin", "shims")
_INSTALLATION_MARKS = (
    *("pyvenv.cfg", "conda-meta", "include/node", "lib/python3*/os.py"),
    *("libexec", "versions", "installs"),  # pyenv, rbenv, asdf, Go and their like
)


def trace(path: str) -> tuple[dict[str, str], str]:
    """The links on the way to a path, each with its target, and where the path really is."""
    links: dict[str, str] = {}
    done, todo = Path("/"), list(Path(path).parts[1:])
    for _ in range(1000):  # links may go round in a circle
        if not todo:
            break
        step = Path(os.path.normpath(done / todo.pop(0)))
        if os.path.islink(step):  # noqa: PTH114 (Path.is_symlink raises in an unreadable folder)
            links[str(step)] = str(step.readlink())
            done, todo = Path("/"), [*(done / step.readlink()).parts[1:], *todo]
        else:
            done = step
    return links, str(done)


def needed_by(folder: Path) -> Iterator[Path]:
    """A folder of programs, its installation, and those of the programs that it links to."""
    yield folder
    yield from _installation(folder)
    for entry in folder.iterdir() if os.access(folder, os.R_OK) and folder.is_dir() else ():
        if entry.is_symlink():
            program = Path(os.path.realpath(entry))
            yield entry
            yield from _installation(program.parent)


def _installation(folder: Path) -> Iterator[Path]:
    packages = [path for path in (folder, *folder.parents) if path.name == "node_modules"]
    prefix = folder.parent
    if packages:
        yield packages[-1]
    elif folder.name not in _PROGRAM_FOLDERS:
        return
    elif prefix.name == ".local" or prefix == Path.home():
        yield prefix / "lib"  # and not `share` or `state`, which hold the user's data
    elif any(any(prefix.glob(mark)) for mark in _INSTALLATION_MARKS):
        yield prefix
