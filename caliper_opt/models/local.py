"""A Hugging Face model that runs in this process, with no key and no server."""

import json
import os
import threading
import time
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from caliper_opt.errors import CannotRun, Faulted, Interrupted
from caliper_opt.models.base import Message, Overran, Query, Reply, Tool, ToolCall
from caliper_opt.records.engines import Fault, Usage

DEFAULT_MODEL = "HuggingFaceTB/SmolLM3-3B"

_SAMPLING = {"temperature": 0.6, "top_p": 0.95, "top_k": 64}
# One line, spaced as models like to write it: indentation would cost a third of the tokens.
_JSON_LAYOUT = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}

# The runtime takes one caller at a time, and on a CPU it fails if it batches requests.
_turn = threading.Lock()


def prepare(model_id: str) -> None:
    """Download, quantise and load the model, so that no trial's time pays for that."""
    with _turn:
        _runner(model_id)


class LocalModel:
    small = True

    def __init__(self, model_id: str, stop: threading.Event | None = None) -> None:
        self._id = model_id
        self._stop = stop or threading.Event()

    def complete(self, query: Query) -> Reply:
        with _turn:
            runner = _runner(self._id)
            # Counted from here: a wait for other trials is not this one's fault.
            deadline = time.monotonic() + query.timeout - query.elapsed
            self._check_stop()
            try:
                stream = runner.send_chat_completion_request(_request(query))
                return self._reply(list(self._until(deadline, stream, query)))
            except ValueError as error:
                raise _fault(error) from error

    def _until(self, deadline: float, stream: Iterable[Any], query: Query) -> Iterator[Any]:
        """Leaving the stream cancels the request."""
        for chunk in stream:
            self._check_stop()
            if time.monotonic() > deadline and not chunk.choices[0].finish_reason:
                message = f"The local model did not finish within {query.timeout:g} seconds."
                raise Overran(Fault("transient", message))
            yield chunk

    def _check_stop(self) -> None:
        if self._stop.is_set():
            raise Interrupted("Stopped.")

    def _reply(self, chunks: list[Any]) -> Reply:
        deltas = [chunk.choices[0].delta for chunk in chunks]
        calls = tuple(
            ToolCall(call.id, call.function.name, call.function.arguments)
            for delta in deltas
            for call in delta.tool_calls or ()
        )
        text = "".join(delta.content or "" for delta in deltas).strip()
        last = chunks[-1]
        cut_off = last.choices[0].finish_reason == "length"
        return Reply(Message("assistant", text, calls), _usage(last.usage), self._id, cut_off)


@cache
def _runner(model_id: str) -> Any:
    os.environ.setdefault("RUST_LOG", "off")
    from mistralrs import Runner, Which

    from caliper_opt.models.local_weights import announce, quantised

    folder = quantised(model_id)
    announce(f"Loading {model_id}.")
    shards = sorted(path.name for path in folder.glob("*.uqff"))
    try:
        return Runner(Which.Plain(str(folder), from_uqff=shards), max_seqs=1, token_source="none")
    except ValueError as error:
        raise CannotRun(
            f"local:{model_id} could not be loaded: {_cause(error)}. "
            f"To quantise it afresh, delete {folder}"
        ) from error


def _request(query: Query) -> Any:
    from mistralrs import ChatCompletionRequest, ToolChoice

    options: dict[str, Any] = dict(_SAMPLING)
    if query.schema:
        grammar = json.dumps({**query.schema, "x-guidance": _JSON_LAYOUT})
        options |= {"grammar_type": "json_schema", "grammar": grammar}
    if query.tools:
        schemas = [_tool_schema(tool) for tool in query.tools]
        options |= {"tool_schemas": schemas, "tool_choice": ToolChoice.Auto}
    return ChatCompletionRequest(
        messages=_messages(query),
        model="default",
        max_tokens=query.max_tokens,
        enable_thinking=False,
        stream=True,
        **options,
    )


def _messages(query: Query) -> list[dict[str, str]]:
    messages = [{"role": message.role, "content": _content(message)} for message in query.messages]
    if query.system:
        # Small models obey the user's message, and ignore the same words as the system's.
        messages[0]["content"] = f"{query.system}\n\n{messages[0]['content']}"
    return messages


def _content(message: Message) -> str:
    """Tool calls go back as the model wrote them, because its template shows only text."""
    calls = (
        f'<tool_call>\n{{"name": "{call.name}", "arguments": {call.arguments}}}\n</tool_call>'
        for call in message.tool_calls
    )
    return "\n".join([message.text, *calls]).lstrip("\n")


def _tool_schema(tool: Tool) -> str:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return json.dumps({"type": "function", "function": function})


def _usage(usage: Any) -> Usage:
    details = usage.prompt_tokens_details
    cached = details.cached_tokens if details else 0
    return Usage(usage.prompt_tokens, cached, usage.completion_tokens)


def _fault(error: ValueError) -> Faulted:
    fault = Fault("transient", f"The local model failed: {_cause(error)}")
    return Overran(fault) if "sequence length" in fault.message else Faulted(fault)


def _cause(error: ValueError) -> str:
    """The runtime's errors go on with a Rust backtrace."""
    return str(error).partition("\n")[0]
