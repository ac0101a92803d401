"""Which parts of the host a command sees, and which are replaced by the trial's own."""

# ruff: noqa: PTH110, PTH112 (pathlib's tests raise in an unreadable folder)

import os
import pwd
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Literal

from caliper_opt.sandbox.companions import companions, surroundings
from caliper_opt.sandbox.files import within
from caliper_opt.sandbox.toolchains import needed_by, trace

TRIAL = "/run/caliper"  # the same in every trial, which lets providers cache prompts that name it


@dataclass(frozen=True)
class Layer:
    """`own` is the trial's folder. Of the host's, `shown` is read-only and `lent` writable."""

    path: str
    kind: Literal["own", "shown", "lent", "masked", "link"]
    target: str = ""  # of a link


@dataclass(frozen=True)
class View:
    scratch: str
    hidden: tuple[str, ...]
    search_path: str
    reveal: tuple[str, ...]
    shared: tuple[str, ...]
    shown: tuple[str, ...] = ()  # unlike `reveal`, never a hidden path itself
    scripts: tuple[str, ...] = ()


def temporary_folders() -> tuple[str, ...]:
    return _real_paths("/tmp", "/var/tmp", tempfile.gettempdir())


def home_folders() -> tuple[str, ...]:
    """HOME, and the account's home if that is another."""
    try:
        return _real_paths(str(Path.home()), pwd.getpwuid(os.getuid()).pw_dir)
    except (KeyError, RuntimeError):  # a container's user may have no account
        return _real_paths(os.environ.get("HOME", "/"))


def general_folders() -> tuple[str, ...]:
    """Folders that no command sees whole, whatever it asks for."""
    return (*temporary_folders(), *home_folders(), "/run")


@lru_cache(maxsize=256)
def plan(view: View, keeps_files: bool = False) -> tuple[Layer, ...]:
    """Layers over a read-only host, each after those that it lies in."""
    general = {*general_folders(), os.path.realpath(view.scratch)}
    hidden = {*general, *map(os.path.realpath, view.hidden)}
    wanted = {path: _hide(path) for path in hidden if os.path.exists(path)}
    beside = [path for script in view.scripts for path in companions(script, general_folders())]
    wanted = _shown([*_programs(view.search_path, hidden), *view.shown, *beside], hidden) | wanted
    wanted |= _shown([*view.reveal, "/etc/resolv.conf"], general)
    for script in view.scripts if keeps_files else ():
        wanted |= {folder: Layer(folder, "lent") for folder in _folders_of(script, view)}
    for path in view.shared:
        _open_up(path, wanted)
    return tuple(_effective(wanted))


@lru_cache(maxsize=16)
def _real_paths(*paths: str) -> tuple[str, ...]:
    real = dict.fromkeys(map(os.path.realpath, paths))
    return tuple(path for path in real if Path(path).is_dir() and path not in ("/", "/usr", "/bin"))


def _hide(path: str) -> Layer:
    return Layer(path, "own" if Path(path).is_dir() else "masked")


def _programs(search_path: str, hidden: set[str]) -> list[str]:
    folders = [path for path in search_path.split(os.pathsep) if path.startswith("/")]
    covered = [f for f in folders if any(within(os.path.realpath(f), path) for path in hidden)]
    usable = [Path(folder) for folder in covered if os.path.realpath(folder) not in hidden]
    return [*folders, *(str(path) for folder in usable for path in needed_by(folder))]


def _folders_of(script: str, view: View) -> list[str]:
    """The script's folder and project, but for a folder of installed programs or a hidden one."""
    folder, general = Path(os.path.realpath(script)).parent, general_folders()
    if str(folder) in map(os.path.realpath, view.search_path.split(os.pathsep)):
        return []
    return [
        path
        for path in map(str, surroundings(folder, general))
        if path not in (*general, "/")
        and not any(within(path, os.path.realpath(other)) for other in view.hidden)
    ]


def _shown(paths: Iterable[str], never: set[str]) -> dict[str, Layer]:
    layers: dict[str, Layer] = {}
    for path in dict.fromkeys(paths):
        links, real = trace(path)
        if real not in never and os.path.exists(real):
            layers |= {link: Layer(link, "link", target) for link, target in links.items()}
            layers[real] = Layer(real, "shown")
    return layers


def _open_up(path: str, wanted: dict[str, Layer]) -> None:
    """Make a path the trial's own. Its folder becomes one, in which the rest is shown again."""
    parent = next(str(above) for above in Path(path).parents if os.path.isdir(above))
    if _kind_at(parent, wanted) != "own":
        wanted[parent] = Layer(parent, "own")
        for entry in Path(parent).iterdir():
            name = str(entry)
            if entry.is_symlink():
                wanted.setdefault(name, Layer(name, "link", str(entry.readlink())))
            elif name not in ("/dev", "/proc"):
                wanted.setdefault(name, Layer(name, "shown"))
    if path in wanted and wanted[path].kind in ("shown", "link"):
        del wanted[path]


def _kind_at(path: str, layers: dict[str, Layer]) -> str:
    nearest = (str(folder) for folder in (Path(path), *Path(path).parents))
    return next((layers[folder].kind for folder in nearest if folder in layers), "shown")


def _effective(wanted: dict[str, Layer]) -> list[Layer]:
    """Without the layers that change nothing, since each one costs a mount."""
    kept: dict[str, Layer] = {}
    for path, layer in sorted(wanted.items()):
        covered = _kind_at(path, kept) == "own"
        if layer.kind == "lent" or covered == (layer.kind in ("shown", "link")):
            kept[path] = layer
    return list(kept.values())
