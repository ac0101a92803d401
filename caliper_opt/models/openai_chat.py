"""Chat Completions, which is what compatible servers speak: Ollama, vLLM, OpenRouter."""

import re
from collections.abc import Sequence
from typing import Any

import openai
from openai.types import CompletionUsage
from openai.types.chat.chat_completion_chunk import ChoiceDelta

from caliper_opt.models.base import Message, Query, Reply, ToolCall, silence_limit
from caliper_opt.models.openai_api import cache_counts, client
from caliper_opt.models.pricing import priced
from caliper_opt.models.remote import Progress, RemoteModel, sendable
from caliper_opt.records.engines import Usage

# Reasoning models such as DeepSeek's refuse a tool's result unless their thoughts come back too.
_THOUGHTS = ("reasoning_content", "reasoning")


class OpenAiChat(RemoteModel):
    def _exchange(self, query: Query, progress: Progress) -> Reply:
        deltas, finish, usage, model = [], None, None, self._engine.model
        with self._open(query) as stream:
            for chunk in stream:
                usage, model = chunk.usage or usage, chunk.model or model
                for choice in chunk.choices or ():
                    if delta := choice.delta:
                        deltas.append(delta)
                        progress.tick(delta.content or "")
                    finish = choice.finish_reason or finish
        spent = self._usage(usage) if usage else progress.spent()
        if finish in (None, "error"):
            raise self._cut_short(spent)
        return Reply(_join(deltas), spent, model, cut_off=finish == "length")

    def _open(self, query: Query) -> Any:
        request = sendable(_request(self._engine.model, query))
        create, timeout = client().chat.completions.create, silence_limit(query.timeout)
        try:
            return create(**request, timeout=timeout)
        except openai.BadRequestError as error:
            # Not every server can enforce a schema. The prompt describes it too.
            if not query.schema or not re.search("response_format|json_schema", str(error)):
                raise
            del request["response_format"]
            return create(**request, timeout=timeout)

    def _usage(self, usage: CompletionUsage) -> Usage:
        tokens = usage.prompt_tokens or 0, usage.completion_tokens or 0
        cost = getattr(usage, "cost", 0.0)  # OpenRouter says what it charged
        return priced(
            self._engine,
            *tokens,
            *cache_counts(usage.prompt_tokens_details),
            reported_cost=cost if isinstance(cost, float) else 0.0,
        )


def _request(model: str, query: Query) -> dict[str, Any]:
    """No token limit is sent: vLLM refuses one that exceeds what is left of the context."""
    messages = [_turn(message) for message in query.messages]
    if query.system:
        messages.insert(0, {"role": "system", "content": query.system})
    request: dict[str, Any] = {"model": model, "messages": messages}
    request |= {"stream": True, "stream_options": {"include_usage": True}}
    if query.tools:
        request["tools"] = [{"type": "function", "function": vars(tool)} for tool in query.tools]
    if query.schema:
        schema = {"name": "answer", "schema": query.schema}
        request["response_format"] = {"type": "json_schema", "json_schema": schema}
    return request


def _turn(message: Message) -> dict[str, Any]:
    turn: dict[str, Any] = {"role": message.role, "content": message.text}
    if message.role == "tool":
        turn["tool_call_id"] = message.call_id
    if message.tool_calls:
        turn["tool_calls"] = [
            {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.arguments}}
            for c in message.tool_calls
        ]
        turn |= message.native if isinstance(message.native, dict) else {}
    return turn


def _join(deltas: Sequence[ChoiceDelta]) -> Message:
    calls: list[dict[str, str]] = []
    latest: dict[int, dict[str, str]] = {}
    for part in (part for delta in deltas for part in delta.tool_calls or ()):
        call = latest.get(part.index)
        if call is None or (part.id and part.id != call["id"]):  # some servers number every call 0
            call = latest[part.index] = {"id": part.id or f"call_{len(calls)}", "arguments": ""}
            calls.append(call)
        if part.function:
            call["name"] = part.function.name or call.get("name", "")
            call["arguments"] += part.function.arguments or ""
    text = "".join(delta.content or "" for delta in deltas)
    made = tuple(ToolCall(c["id"], c.get("name", ""), c["arguments"] or "{}") for c in calls)
    return Message("assistant", text, made, native=_thoughts(deltas))


def _thoughts(deltas: Sequence[ChoiceDelta]) -> dict[str, str]:
    thoughts: dict[str, str] = {}
    for key, part in ((key, getattr(delta, key, None)) for delta in deltas for key in _THOUGHTS):
        if isinstance(part, str):
            thoughts[key] = thoughts.get(key, "") + part
    return thoughts
