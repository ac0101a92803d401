"""The variables and files that a program needs from the host, to start inside a box."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

_NETWORK = (
    *("HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY"),
    *("https_proxy", "http_proxy", "all_proxy", "no_proxy"),
)
_CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS")


def variables(names: Iterable[str]) -> dict[str, str]:
    return {name: os.environ[name] for name in names if os.environ.get(name)}


def passed_variables() -> dict[str, str]:
    """How to reach the network, and the variables that the user names in CALIPER_PASS_ENV."""
    named = os.environ.get("CALIPER_PASS_ENV", "").replace(",", " ").split()
    return variables((*_NETWORK, *_CERTIFICATES, *named))


def needed_paths(program: Path, search_path: str) -> list[Path]:
    """The program, its interpreter, and what the user lists in CALIPER_PASS_PATHS."""
    listed = os.environ.get("CALIPER_PASS_PATHS", "").split(os.pathsep)
    paths = [
        Path(path).absolute() for path in (*listed, *variables(_CERTIFICATES).values()) if path
    ]
    paths += [program, _package(program.resolve())]
    if runner := interpreter(program, search_path):
        paths += [_prefix(runner), _prefix(runner.resolve())]
    return [path for path in dict.fromkeys(paths) if path.exists()]


def interpreter(program: Path, search_path: str) -> Path | None:
    """What the `#!` line of a script names."""
    with program.open("rb") as file:
        line = file.readline(512)
    words = os.fsdecode(line[2:]).split() if line.startswith(b"#!") else []
    if words and Path(words[0]).name == "env":
        words = [word for word in words[1:] if not word.startswith("-") and "=" not in word]
    found = shutil.which(words[0], path=search_path) if words else None
    return Path(found) if found else None


def _package(program: Path) -> Path:
    """A program from npm needs the packages beside it; any other is taken to stand alone."""
    return next((p for p in reversed(program.parents) if p.name == "node_modules"), program)


def _prefix(runner: Path) -> Path:
    """An interpreter's installation, such as a virtual environment, but never a general folder."""
    prefix = runner.parent.parent
    marks = ("pyvenv.cfg", "conda-meta", "include/node", "lib/python3*/os.py")
    general = prefix in (Path("/"), Path("/usr"), Path.home(), Path.home() / ".local")
    return prefix if not general and any(any(prefix.glob(mark)) for mark in marks) else runner
