"""Check a document against a pydantic model, and word the first mistake for its author."""

from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError, model_validator
from pydantic_core import ErrorDetails, PydanticCustomError, core_schema

from caliper_opt.suite.documents import Document
from caliper_opt.suite.parsing import QUOTE_IT, Null
from caliper_opt.suite.problems import suggest

T = TypeVar("T")
FREE_PREFIXES = ("x-", "_")
_KINDS: dict[type, str] = {str: "text", list: "a list", dict: "a map"}
_EMPTY_MEANS_MISTAKE = ("expect", "assert", "assert_script", "cases")
_WORDING = {
    "string_type": f"this must be text. {QUOTE_IT}",
    "list_type": "this must be a list. Write `[a, b]`, or start each line with `- `.",
    "dict_type": "this must be a map of `key: value` lines.",
    "model_type": "this must be a map of `key: value` lines.",
    "bool_parsing": "this must be true or false.",
    "float_parsing": "this must be a number, with no unit.",
    "too_short": "this is empty. Add at least one entry.",
}


def _allow_free_keys_and_nulls(schema: dict[str, Any]) -> None:
    schema["patternProperties"] = {f"^{prefix}": {} for prefix in FREE_PREFIXES}
    for key, value in schema["properties"].items():
        value.pop("title", None)
        if key not in schema.get("required", ()) and "null" not in str(value.get("anyOf")):
            kinds = {name: value.pop(name) for name in list(value) if name != "description"}
            value["anyOf"] = [kinds, {"type": "null"}]


class Shape(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        defer_build=True,
        json_schema_extra=_allow_free_keys_and_nulls,
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key, value in data.items():
            if key not in known and not key.startswith(FREE_PREFIXES):
                raise _mistake(key, cls.unknown(key, known))
            if key in _EMPTY_MEANS_MISTAKE and value == "":
                raise _mistake(key, "this is blank. Fill it in, or remove the key.")
        return {k: v for k, v in data.items() if k in known and not isinstance(v, Null)}

    @classmethod
    def unknown(cls, key: str, known: list[str]) -> str:
        return f"unknown key. {suggest(key, known, 'keys here')}"


def _mistake(key: str, message: str) -> PydanticCustomError:
    return PydanticCustomError("key", "{message}", {"key": key, "message": message})


class either:
    """Marks a union whose member is chosen by the value's type, so that one error is reported."""

    def __init__(self, *kinds: type) -> None:
        self._kinds = kinds

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> core_schema.CoreSchema:
        tags = [f"<{kind.__name__}>" for kind in self._kinds]
        return core_schema.tagged_union_schema(
            dict(zip(tags, handler(source)["choices"], strict=True)),
            lambda value: f"<{type(value).__name__}>",
            custom_error_type="kind",
            custom_error_message=f"this must be {' or '.join(_KINDS[k] for k in self._kinds)}.",
        )


def check(document: Document, shape: type[T]) -> T:
    try:
        return TypeAdapter(shape).validate_python(document.data)
    except ValidationError as error:
        place, message = _explain(error.errors(include_url=False, include_input=False)[0])
        raise document.error(place, message) from None


def _explain(error: ErrorDetails) -> tuple[list[str | int], str]:
    place = [step for step in error["loc"] if step not in ("<str>", "<list>", "<dict>")]
    if error["type"] == "key":
        return [*place, error["ctx"]["key"]], error["msg"]
    if error["type"] == "missing":
        return place[:-1], f"`{place[-1]}` is missing. Add it."
    wording = error["msg"].replace("Input should", "this must").removesuffix(".")
    return place, _WORDING.get(error["type"], f"{wording}.")
