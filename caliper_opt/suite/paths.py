"""Find and read the files that a suite names."""

import os
from pathlib import Path

from caliper_opt.suite import limits
from caliper_opt.suite.problems import Problem


def locate(folder: Path, name: str) -> Path:
    """Where `name` leads from `folder`."""
    if "\0" in name:
        raise Problem("a path cannot hold a NUL character.")
    return Path(os.path.realpath(folder / os.path.expanduser(name.strip())))  # noqa: PTH111


def read_bytes(path: Path, limit: int = limits.FILE_BYTES) -> bytes:
    try:
        if not path.is_file():
            raise Problem(f"there is no file {path}. Create it, or mend the path.")
        if path.stat().st_size > limit:
            raise Problem(f"{path} is over the limit of {limit // limits.MB} MB. Make it smaller.")
        return path.read_bytes()
    except OSError as error:
        raise Problem(f"cannot read {path}: {error.strerror}.") from None


def read_text(path: Path) -> str:
    """The file's text, with line feeds for line ends."""
    try:
        return read_bytes(path).decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Problem(f"line {line} of {path} is not UTF-8. Save the file as UTF-8.") from None
