"""A parsed file that can say where each of its values stands."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from caliper_opt.errors import BadInput
from caliper_opt.suite.parsing import Loader, Malformed, parse_json, parse_yaml
from caliper_opt.suite.paths import read_bytes
from caliper_opt.suite.problems import Problem

Place = Sequence[str | int]  # the keys and indexes that lead to a value


class Document:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._is_json = path.suffix.lower() == ".json"
        try:
            self._bytes = read_bytes(path)
            self.data: Any = (parse_json if self._is_json else parse_yaml)(self._bytes)
        except Malformed as error:
            raise BadInput(f"{self._cite(error.line)}: {error}") from None
        except Problem as error:
            raise BadInput(str(error)) from None

    def error(self, place: Place, message: str) -> BadInput:
        return BadInput(f"{self._cite(self._line(place))}: {self._describe(place)}{message}")

    @contextmanager
    def at(self, *place: str | int) -> Iterator[None]:
        """Blame the value at `place` for any Problem."""
        try:
            yield
        except Problem as problem:
            raise self.error(place, str(problem)) from None

    def _cite(self, line: int | None) -> str:
        return f"{self.path}:{line}" if line else str(self.path)

    def _describe(self, place: Place) -> str:
        """Such as "task `greets`: `timeout`: "."""
        task = ""
        if len(place) > 1 and place[0] in ("tasks", "evals") and isinstance(place[1], int):
            entry = self.data[place[0]][place[1]]
            name = entry.get("name") or entry.get("id") if isinstance(entry, dict) else None
            task = f"task `{name}`: " if isinstance(name, str) else f"task {place[1] + 1}: "
            place = place[2:]
        keys = ".".join(key for key in place if isinstance(key, str))
        return f"{task}`{keys}`: " if keys else task

    def _line(self, place: Place) -> int | None:
        """Only errors need lines, so the file is parsed again for them."""
        data = self._bytes
        if self._is_json:  # JSON is YAML, but for its tabs and surrogate pairs
            data = data.replace(b"\t", b" ").replace(b"\\u", b"\\n")
        try:
            node = next(yaml.compose_all(data, Loader))
        except (yaml.YAMLError, StopIteration):
            return None
        mark = node.start_mark
        for step in place:
            if isinstance(node, yaml.MappingNode):
                found = [pair for pair in node.value if pair[0].value == step]
            else:
                items = node.value if isinstance(node, yaml.SequenceNode) else ()
                found = [(item, item) for index, item in enumerate(items) if index == step]
            if found:
                mark, node = found[0][0].start_mark, found[0][1]
        return int(mark.line) + 1
