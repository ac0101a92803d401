"""Records to JSON and back. A file's bytes are stored once, and the JSON names their digest."""

import json
from collections.abc import Callable, Mapping
from dataclasses import fields
from functools import cache, lru_cache
from typing import Any, TypeVar

from pydantic import TypeAdapter

from caliper_opt.records.skills import File
from caliper_opt.store.database import Database

T = TypeVar("T")
_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


class Codec:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.file = lru_cache(maxsize=128)(self._load_file)

    def encode(self, record: object) -> str:
        """Call it in a transaction: it stores the files that the record holds."""
        return json.dumps(record, default=self._as_json, ensure_ascii=False, separators=(",", ":"))

    def decode(self, shape: type[T], text: str) -> T:
        """A field that was added after the record was stored takes its default."""
        record: T = _adapter(shape).validate_python(json.loads(text, object_hook=self._from_json))
        return record

    def put_file(self, file: File) -> str:
        self._database.insert("files", {"digest": file.digest, "data": file.data}, once=True)
        return file.digest

    def _as_json(self, value: Any) -> dict[str, Any]:
        if isinstance(value, File):
            stored = {"digest": self.put_file(value)}
            return {"path": value.path, "data": stored, "executable": value.executable}
        if isinstance(value, Mapping):
            return dict(value)
        return {field.name: getattr(value, field.name) for field in fields(value)}

    def _from_json(self, value: dict[str, Any]) -> object:
        if value.keys() == {"path", "data", "executable"} and isinstance(value["data"], dict):
            return self.file(value["path"], value["data"]["digest"], value["executable"])
        return {key: tuple(item) if isinstance(item, list) else item for key, item in value.items()}

    def _load_file(self, path: str, digest: str, executable: bool) -> File:
        (row,) = self._database.query("select data from files where digest = ?", digest)
        return File(path, row["data"], executable)
