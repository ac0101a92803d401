"""Reading and writing in folders where an agent may have planted links, without following one."""

# ruff: noqa: PTH102, PTH123 (pathlib is slower, and cannot open without following a link)

import contextlib
import os
import shutil
import stat
import subprocess
from collections.abc import Collection, Iterator
from pathlib import Path

from caliper_opt.records.skills import File

_MAX_DEPTH = 32


def within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def make_folder(root: Path, relative: str) -> Path:
    """Make real folders down from `root`, in place of any link or file that is in the way."""
    path = str(root)
    for part in filter(None, relative.split("/")):
        if part == "..":
            raise OSError(f"{relative} leads out of the trial's folder")
        path = f"{path}/{part}"
        try:
            os.mkdir(path)
        except FileExistsError:
            if not stat.S_ISDIR(os.lstat(path).st_mode):
                Path(path).unlink()
                Path(path).mkdir()
    return Path(path)


def place_for(root: Path, relative: str) -> Path:
    """Where `relative` goes, with real folders above it."""
    folder, _, name = relative.rpartition("/")
    if name in ("", ".."):
        raise OSError(f"{relative} is not the name of a file")
    return make_folder(root, folder) / name


def write_file(path: Path, file: File) -> None:
    remove(path)
    with path.open("xb") as stream:
        stream.write(file.data)
    path.chmod(0o755 if file.executable else 0o644)


def walk(
    folder: str, skipped: Collection[str], depth: int = _MAX_DEPTH
) -> Iterator[tuple[str, os.stat_result]]:
    """Everything in a folder that is not walked into: files, links, empty and skipped folders."""
    try:
        with os.scandir(folder) as listing:
            entries = sorted((entry.name, entry.stat(follow_symlinks=False)) for entry in listing)
    except OSError:
        return
    for name, status in entries:
        path, is_leaf = f"{folder}/{name}", True
        if stat.S_ISDIR(status.st_mode) and name not in skipped and depth:
            for found in walk(path, skipped, depth - 1):
                is_leaf = False
                yield found
        if is_leaf:
            yield path, status


def read_ends(path: str, seen: os.stat_result, limit: int) -> tuple[bytes, bytes]:
    """The start and the end of the regular file that a walk saw. A short one is all start."""
    with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as stream:
        if not os.path.samestat(os.fstat(stream.fileno()), seen):
            raise OSError(f"{path} was replaced")
        if seen.st_size <= limit:
            return stream.read(limit), b""
        start = stream.read(limit // 2)
        stream.seek(seen.st_size - limit // 2)
        return start, stream.read(limit // 2)


def remove(path: Path) -> None:
    """Remove a file, a link or a tree, whatever its permissions and depth."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    with contextlib.suppress(OSError, RecursionError):
        shutil.rmtree(path)
        return
    script = 'chmod -R u+rwx "$1"; rm -rf "$1"'
    subprocess.run(["/bin/sh", "-c", script, "remove", path], capture_output=True, check=False)
