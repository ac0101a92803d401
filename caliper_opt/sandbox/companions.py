"""The files that a user's script needs from around it, told by the names in its text."""

# ruff: noqa: PTH110, PTH113 (pathlib's tests raise in an unreadable folder)

import os
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from caliper_opt.sandbox.toolchains import needed_by
from caliper_opt.skill.folders import is_secret, project_root

_CODE = (".py", ".sh", ".bash", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl")
_ABSOLUTE = re.compile(r"(?<![\w)}/.~])/[\w./-]+")
_GOES_UP = re.compile(
    r"""\.\.[/"']|\.parent\.parent|\.parents|dirname\W.{0,30}dirname|require\(|from ["']"""
)
_LONGEST_SCRIPT = 500_000  # bytes read of each
_MOST_SCRIPTS = 200


def surroundings(folder: Path, general: tuple[str, ...]) -> tuple[Path, ...]:
    """A folder and its project, unless that would show one of the `general` folders whole."""
    wide = [Path(path) for path in general]
    above = [
        path
        for path in (folder, *folder.parents)
        if not any(path == other or path in other.parents for other in wide)
        # A folder such as ~/.claude holds logins.
        and not (path.parent in wide and path.name.startswith("."))
    ]
    project = [path for path in (project_root(folder), folder.parent) if path in above]
    return (folder, *project[:1])


@lru_cache(maxsize=64)
def companions(script: str, general: tuple[str, ...]) -> tuple[str, ...]:
    """The scripts that it names, and what each names in its folder or at its project's top."""
    scripts, found = [Path(os.path.realpath(script))], set[Path]()
    for current in scripts:  # which grows
        text = _source(current)
        named = {Path(path) for path in _ABSOLUTE.findall(text) if _is_script(Path(path))}
        for folder in surroundings(current.parent, general):
            if folder == current.parent or _GOES_UP.search(text) or f"{folder}/" in text:
                named.update(_named(text, folder, str(folder) in general))
        for path in sorted(named - found):
            found.add(path)
            inside = filter(_is_script, (path, *sorted(path.glob("*"))))
            scripts += list(inside)[: _MOST_SCRIPTS - len(scripts)]
    environments = [path / "bin" for path in found if os.path.exists(path / "pyvenv.cfg")]
    return tuple(map(str, sorted(found.union(*map(needed_by, environments)))))


def _named(text: str, folder: Path, is_general: bool) -> Iterator[Path]:
    if is_general:  # /tmp/out.json and ~/notes.txt are the trial's own
        text = re.sub(rf"(?:{re.escape(str(folder))}|~|\$\{{?HOME\}}?)/[\w.-]+", "", text)
    words = {*re.findall(r"\.?\w[\w.-]*", text), *re.findall(r"\w+", text)}
    words |= {"node_modules", "package.json"} if words & {"node", "require", "export"} else set()
    for name in os.listdir(folder) if os.access(folder, os.R_OK) else ():  # noqa: PTH208
        path = folder / name
        is_module = name.endswith(_CODE) and path.stem in words
        if (name in words or is_module) and not is_secret(name) and name.lower() != "skill.md":
            is_plain = os.path.isfile(path) or os.path.isfile(path / "__init__.py")
            if not is_general or (is_plain and not name.startswith(".")):
                yield path


def _is_script(path: Path) -> bool:
    return path.suffix in _CODE and os.path.isfile(path)


def _source(script: Path) -> str:
    try:
        with script.open("rb") as file:
            data = file.read(_LONGEST_SCRIPT)
    except OSError:
        return ""
    return "" if b"\0" in data else data.decode(errors="replace")
