"""One call of the proposer's model, whatever is asked of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from pydantic import BaseModel

from caliper_opt.errors import Faulted
from caliper_opt.models.base import JsonSchema, Message, Model, Query
from caliper_opt.models.structured import ask_for
from caliper_opt.records.engines import Fault
from caliper_opt.records.proposals import Proposal
from caliper_opt.records.skills import Edit
from caliper_opt.redaction import redact

Shape = TypeVar("Shape", bound=BaseModel)

TIMEOUT = 600.0  # seconds; a model may think for minutes over a dozen transcripts


@dataclass(frozen=True)
class Question(Generic[Shape]):
    text: str
    shape: type[Shape]
    edits_in: Callable[[Shape], Sequence[Edit]]  # raises ValueError if the answer is of no use
    max_tokens: int
    system: str = ""
    schema: JsonSchema | None = None  # where the model is asked for more than `shape` insists on


def ask(model: Model, question: Question[Shape]) -> Proposal:
    system, text = redact(question.system), redact(question.text)
    query = Query(
        system,
        (Message("user", text),),
        schema=question.schema,
        max_tokens=question.max_tokens,
        timeout=TIMEOUT,
    )
    answer, reply = ask_for(model, query, question.shape)
    try:
        edits = question.edits_in(answer)
    except ValueError as error:
        fault = Fault("transient", f"The proposer's reply could not be read: {error}.")
        raise Faulted(fault, reply.usage, reply.message.text) from error
    return Proposal(edits, reply.usage.cost, f"{system}\n\n{text}".lstrip(), reply.message.text)
