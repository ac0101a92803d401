"""The macOS sandbox. It can allow or deny a path, but cannot put another in its place."""

import json
from collections.abc import Iterable, Sequence

from caliper_opt.sandbox.layout import Layer

PROGRAM = "/usr/bin/sandbox-exec"


def profile(layers: Sequence[Layer], writable: Iterable[str]) -> str:
    """Of the rules that match, the last decides, so a path comes after those that it lies in."""
    rules = ["(version 1)", "(allow default)", "(deny file-write*)"]
    for layer in layers:
        if layer.kind in ("own", "masked"):
            # Data only: a path cannot be resolved without the metadata of the folders above it.
            rules += [_rule(f"deny {it}", layer.path) for it in ("file-read-data", "file-write*")]
        elif layer.kind == "shown":
            rules.append(_rule("allow file-read-data", layer.path))
        elif layer.kind == "lent":
            rules.append(_rule("allow file-read-data file-write*", layer.path))
    rules += [_rule("allow file-read-data file-write*", path) for path in ("/dev", *writable)]
    return "\n".join(rules)


def _rule(action: str, path: str) -> str:
    return f"({action} (subpath {json.dumps(path, ensure_ascii=False)}))"
