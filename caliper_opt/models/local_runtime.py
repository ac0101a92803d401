"""The program that holds a local model's weights, and answers one query at a time.

It sends None once it has loaded, then a Reply for each Query. A string instead is an error.
"""

import json
import os
import queue
import random
import sys
import threading
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from mistralrs import ChatCompletionRequest, Runner, Which

from caliper_opt.models.base import Message, Query, Reply
from caliper_opt.models.local_weights import cause
from caliper_opt.records.engines import Usage

_SAMPLING: dict[str, Any] = {"temperature": 0.6, "top_p": 0.95, "top_k": 64}
# One line, spaced as models like to write it: indentation would only cost tokens.
_JSON_LAYOUT = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}


def serve(parent: Connection, model_id: str, folder: Path) -> None:
    queries: queue.SimpleQueue[Query] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(parent, queries), daemon=True).start()
    shards = sorted(path.name for path in folder.glob("*.uqff"))
    which: Any = Which.Plain(str(folder), from_uqff=shards)
    try:
        runner = Runner(which, token_source="none")
        _shift_sampler(runner)
    except ValueError as error:
        parent.send(cause(error))
        return
    parent.send(None)
    while query := queries.get():
        try:
            parent.send(_reply(runner.send_chat_completion_request(_request(query)), model_id))
        except ValueError as error:
            parent.send(cause(error))


def _listen(parent: Connection, queries: queue.SimpleQueue[Query]) -> None:
    """Ends the program as soon as its parent is gone, even in the middle of a reply."""
    try:
        while True:
            queries.put(parent.recv())
    finally:
        os._exit(0)


def _shift_sampler(runner: Any) -> None:
    """It cannot be seeded on a CPU, and every process would draw the same numbers."""
    hello = [{"role": "user", "content": "Hello"}]
    draws = random.randint(1, 20)
    runner.send_chat_completion_request(
        ChatCompletionRequest(
            hello, "default", max_tokens=draws, ignore_eos=True, enable_thinking=False, **_SAMPLING
        )
    )


def _request(query: Query) -> Any:
    options = dict(_SAMPLING)
    if query.schema:
        grammar = json.dumps({**query.schema, "x-guidance": _JSON_LAYOUT})
        options |= {"grammar_type": "json_schema", "grammar": grammar}
    return ChatCompletionRequest(
        messages=_messages(query),
        model="default",
        max_tokens=query.max_tokens,
        enable_thinking=False,
        **options,
    )


def _messages(query: Query) -> list[dict[str, str]]:
    texts = [message.text for message in query.messages]
    if query.system:
        # Small models obey the user's message, and ignore the same words as the system's.
        texts[0] = f"{query.system}\n\n{texts[0]}"
    return [
        {"role": message.role, "content": text.encode(errors="replace").decode()}
        for message, text in zip(query.messages, texts, strict=True)
    ]


def _reply(response: Any, model_id: str) -> Reply:
    choice, usage = response.choices[0], response.usage
    cached = usage.prompt_tokens_details.cached_tokens if usage.prompt_tokens_details else 0
    return Reply(
        Message("assistant", (choice.message.content or "").strip()),
        Usage(usage.prompt_tokens, cached, usage.completion_tokens),
        model_id,
        cut_off=choice.finish_reason == "length",
    )


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])), sys.argv[2], Path(sys.argv[3]))
