"""Replies as server-sent events. Each format gives an opening, content and an ending."""

import json

# Every reply uses this many tokens.
FRESH, CACHED, OUTPUT = 200, 800, 30


def frame(event):
    if isinstance(event, str):
        return f"data: {event}\n\n".encode()
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()


def error_body(api, error, resets_at):
    detail = {"type": error.type, "message": error.message}
    if api == "messages":
        kind = "rate_limit_error" if resets_at else error.type
        return {"type": "error", "error": {**detail, "type": kind}}
    limit = {"plan_type": "plus", "resets_at": resets_at} if resets_at else {}
    return {"error": {**detail, "code": error.type, **limit}}


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def _messages(serial, model, action):
    if hasattr(action, "text"):
        block, stop = {"type": "text", "text": ""}, "max_tokens" if action.cut_off else "end_turn"
        deltas = [{"type": "text_delta", "text": half} for half in _halves(action.text)]
    else:
        block = {"type": "tool_use", "id": f"toolu_{serial}", "name": action.name, "input": {}}
        halves, stop = _halves(json.dumps(action.arguments)), "tool_use"
        deltas = [{"type": "input_json_delta", "partial_json": half} for half in halves]
    usage = {"input_tokens": FRESH, "cache_read_input_tokens": CACHED, "output_tokens": 1}
    message = {"id": f"msg_{serial}", "type": "message", "role": "assistant", "model": model}
    message |= {"content": [], "stop_reason": None, "usage": usage}
    ending = {"delta": {"stop_reason": stop}, "usage": {"output_tokens": OUTPUT}}
    return (
        [
            {"type": "message_start", "message": message},
            {"type": "content_block_start", "index": 0, "content_block": block},
        ],
        [{"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas],
        [
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", **ending},
            {"type": "message_stop"},
        ],
    )


def _responses(serial, model, action):
    item, deltas = {"id": f"item_{serial}", "status": "completed"}, ()
    if hasattr(action, "text"):
        content = [{"type": "output_text", "text": action.text, "annotations": []}]
        item |= {"type": "message", "role": "assistant", "content": content}
        deltas = _halves(action.text)
    elif isinstance(action.arguments, str):
        item |= {"type": "custom_tool_call", "input": action.arguments}
    else:
        item |= {"type": "function_call", "arguments": json.dumps(action.arguments)}
    if not deltas:
        item |= {"call_id": f"call_{serial}", "name": action.name}
        item |= {"namespace": action.namespace} if action.namespace else {}
    status = "incomplete" if getattr(action, "cut_off", False) else "completed"
    usage = {"input_tokens": FRESH + CACHED, "input_tokens_details": {"cached_tokens": CACHED}}
    usage |= {"output_tokens": OUTPUT, "total_tokens": FRESH + CACHED + OUTPUT}
    begun = {"id": f"resp_{serial}", "model": model, "status": "in_progress", "output": []}
    ended = {**begun, "status": status, "output": [item], "usage": usage}
    place = {"output_index": 0, "content_index": 0, "item_id": item["id"]}
    empty = {**item, "content": []} if deltas else item
    return (
        [
            {"type": "response.created", "response": begun},
            {"type": "response.output_item.added", "output_index": 0, "item": empty},
        ],
        [{"type": "response.output_text.delta", "delta": delta, **place} for delta in deltas],
        [
            {"type": "response.output_item.done", "output_index": 0, "item": item},
            {"type": f"response.{status}", "response": ended},
        ],
    )


def _completions(serial, model, action):
    def chunk(delta, finish=None):
        return {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

    head = {"id": f"chat_{serial}", "object": "chat.completion.chunk", "model": model}
    if hasattr(action, "text"):
        deltas = [{"content": half} for half in _halves(action.text)]
        finish = "length" if action.cut_off else "stop"
    else:
        first, rest = _halves(json.dumps(action.arguments))
        parts = [
            {"id": f"call_{serial}", "function": {"name": action.name, "arguments": first}},
            {"function": {"arguments": rest}},
        ]
        deltas = [{"tool_calls": [{"index": 0, "type": "function", **part}]} for part in parts]
        finish = "tool_calls"
    usage = {"prompt_tokens": FRESH + CACHED, "prompt_tokens_details": {"cached_tokens": CACHED}}
    return (
        [chunk({"role": "assistant"})],
        [chunk(delta) for delta in deltas],
        [
            chunk({}, finish),
            {**head, "choices": [], "usage": {**usage, "completion_tokens": OUTPUT}},
            "[DONE]",
        ],
    )


FORMATS = {"messages": _messages, "responses": _responses, "completions": _completions}
