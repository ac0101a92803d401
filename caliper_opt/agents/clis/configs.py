"""Reading the user's configuration files, and writing a trial's."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from caliper_opt.agents.clis.base import not_ready


def read_json(path: Path) -> dict[str, Any]:
    """One of the user's files; empty if they have none."""
    try:
        value = json.loads(path.read_bytes().strip() or b"{}")
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError) as error:
        raise not_ready(f"{path} cannot be read: {error}. Mend or remove it.") from error
    return value if isinstance(value, dict) else {}


def json_lines(entries: Iterable[object]) -> str:
    return "".join(f"{json.dumps(entry)}\n" for entry in entries)


def without(mapping: Mapping[str, Any], keys: Sequence[str]) -> dict[str, Any]:
    return {key: value for key, value in mapping.items() if key not in keys}
