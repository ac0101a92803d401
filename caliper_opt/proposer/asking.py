"""One call of the proposer's model, whatever is asked of it."""

from typing import TypeVar

from pydantic import BaseModel

from caliper_opt.models.base import JsonSchema, Message, Model, Query
from caliper_opt.models.structured import ask_for
from caliper_opt.records.proposals import Proposal
from caliper_opt.redaction import redact

Shape = TypeVar("Shape", bound=BaseModel)

TIMEOUT = 600.0  # seconds; a model may think for minutes over a dozen transcripts


def ask(
    model: Model,
    text: str,
    shape: type[Shape],
    max_tokens: int,
    system: str = "",
    schema: JsonSchema | None = None,
    form: str = "",
) -> tuple[Shape, Proposal]:
    """The answer, and the record of the call, which has no edits yet."""
    system, text = redact(system), redact(text)
    messages = (Message("user", text),)
    query = Query(system, messages, schema=schema, max_tokens=max_tokens, timeout=TIMEOUT)
    answer, reply = ask_for(model, query, shape, form)
    return answer, Proposal(
        (), reply.usage.cost, f"{system}\n\n{text}".lstrip(), reply.message.text
    )
