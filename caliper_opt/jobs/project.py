"""Where a project keeps its runs."""

from pathlib import Path

from caliper_opt.jobs.choices import choose
from caliper_opt.store.store import Store


def open_store(runs_dir: Path | None, create: bool = True) -> Store:
    """`runs_dir` if it is given, else the one in the settings file, else `runs`."""
    return Store(runs_dir or choose().runs_dir, create=create)
