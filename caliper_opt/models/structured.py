"""Asking a model for JSON of a known shape."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from caliper_opt.errors import Faulted
from caliper_opt.models.base import Model, Query, Reply
from caliper_opt.records.engines import Fault
from caliper_opt.redaction import clip, redact

Shape = TypeVar("Shape", bound=BaseModel)

_OBJECT_START = re.compile(r'\{\s*"')
_THOUGHTS = re.compile(r"\A\s*<think>.*?</think>", re.DOTALL)
_MAX_FALSE_STARTS = 200  # each may scan the rest of the reply


def ask_for(model: Model, query: Query, shape: type[Shape], form: str = "") -> tuple[Shape, Reply]:
    """Raises Faulted unless the reply is whole and holds exactly one answer of this shape."""
    reply = model.complete(replace(query, schema=query.schema or shape.model_json_schema()))
    try:
        if reply.cut_off:
            raise ValueError("it was cut off at the token limit")
        return _only_answer(reply.message.text, shape), reply
    except ValueError as error:
        said = clip(redact(reply.message.text.strip()), 200)
        advice = f" {form} This one replied: {said!r}" if form else ""
        fault = Fault("transient", f"The model's reply could not be read: {error}.{advice}")
        raise Faulted(fault, reply.usage, reply.message.text) from error


def exactly(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The schema of an object that has these fields, all required, and no others."""
    shape = {"type": "object", "properties": dict(fields), "required": list(fields)}
    return {**shape, "additionalProperties": False}


def _only_answer(text: str, shape: type[Shape]) -> Shape:
    keys = {field.alias or name for name, field in shape.model_fields.items()}
    found = [value for value in _objects(_THOUGHTS.sub("", text)) if keys & value.keys()]
    if not found:
        raise ValueError(f"it holds no JSON object with {' or '.join(sorted(keys))}")
    if any(value != found[0] for value in found):
        raise ValueError("it holds several different answers")
    try:
        # As JSON, so that strict shapes accept lists for tuples. A lone surrogate becomes "?".
        source = json.dumps(found[0], ensure_ascii=False).encode(errors="replace")
        return shape.model_validate_json(source)
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from error


def _objects(text: str) -> Iterator[dict[str, Any]]:
    """The outermost JSON objects in the text."""
    decoder = json.JSONDecoder(strict=False)  # models put raw newlines in strings
    position = false_starts = 0
    while start := _OBJECT_START.search(text, position):
        try:
            value, position = decoder.raw_decode(text, start.start())
        except RecursionError as error:
            raise ValueError("it is nested too deeply") from error
        except json.JSONDecodeError as error:
            # Go on from the error: an object nested in a broken one is not an answer.
            position = max(error.pos, start.end())
            false_starts += 1
            if false_starts > _MAX_FALSE_STARTS:
                raise ValueError("it is mostly broken JSON") from error
        else:
            yield value
