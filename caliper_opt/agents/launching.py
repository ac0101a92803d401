"""The variables and files that a program needs from the host, to start inside a box."""

import os
import shutil
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from caliper_opt.sandbox.base import Box, Command
from caliper_opt.sandbox.toolchains import needed_by

_NETWORK = (
    *("HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY"),
    *("https_proxy", "http_proxy", "all_proxy", "no_proxy"),
)
_CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS")

_answers: dict[tuple[Path, float, tuple[str, ...]], str] = {}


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
    # A program from npm needs the packages beside it; any other is taken to stand alone.
    paths += [program, *(p for p in program.resolve().parents if p.name == "node_modules")]
    if runner := interpreter(program, search_path):
        on_path = str(runner.parent) in search_path.split(os.pathsep)  # the box shows those
        paths += [runner] if on_path or runner.parent.name != "bin" else _installed(runner.parent)
    return paths


def ask_once(program: Path, arguments: tuple[str, ...], box: Box) -> str:
    """What a program prints about itself. It is asked again if it is updated during a run."""
    question = program.resolve(), program.stat().st_mtime, arguments
    if question not in _answers:
        lines: list[bytes] = []  # since the result's own copy is capped
        reveal = needed_paths(program, box.path)
        command = Command([str(program), *arguments], 120, reveal=reveal, on_line=lines.append)
        if box.run(command).code != 0:
            return ""
        _answers[question] = b"\n".join(lines).decode(errors="replace")
    return _answers[question]


def interpreter(program: Path, search_path: str) -> Path | None:
    """What the `#!` line of a script names."""
    with program.open("rb") as file:
        line = file.readline(512)
    words = os.fsdecode(line[2:]).split() if line.startswith(b"#!") else []
    if words and Path(words[0]).name == "env":
        words = [word for word in words[1:] if not word.startswith("-") and "=" not in word]
    found = shutil.which(words[0], path=search_path) if words else None
    return Path(found) if found else None


@cache
def _installed(folder: Path) -> list[Path]:
    """What the interpreters in a folder need, such as their virtual environment."""
    return [] if folder in (Path("/bin"), Path("/usr/bin")) else list(needed_by(folder))
