"""The events of `codex exec --json`."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any

from caliper_opt.agents.clis.stream import Stream, text_of
from caliper_opt.errors import Faulted
from caliper_opt.models.faults import provider_error, seconds_until
from caliper_opt.models.pricing import priced
from caliper_opt.records.engines import Fault
from caliper_opt.sandbox.base import Box, Command

_TOOLS = ("command_execution", "mcp_tool_call", "file_change", "web_search", "collab_tool_call")
_LAST_COUNT = """grep -rh '"type":"token_count","info":{' "$HOME/.codex/sessions" | tail -n 1"""


class CodexStream(Stream):
    shows_progress = False

    def read(self, event: Any) -> None:
        match event:
            case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
                self.said(text)
            case {"type": "item.started" | "item.completed", "item": item} if (
                item["type"] in _TOOLS
            ):
                self._tool(item, done=event["type"] == "item.completed")
            case {"type": "turn.completed"}:
                self.finished, self.model = True, self.engine.model
                self.running.clear()  # commands left in the background
                self._count(event["usage"])
            case {"type": "turn.failed", "error": {"message": str(message)}}:
                self.error = self._explain(message)
            case {"payload": {"type": "token_count", "info": {"total_token_usage": usage}}}:
                self._count(usage)

    def settle(self, box: Box) -> None:
        """A turn that does not complete reports no usage, but its session file has it."""
        if not self.finished:
            self.feed(box.run(Command(["sh", "-c", _LAST_COUNT], timeout=30)).stdout.encode())

    def _tool(self, item: Mapping[str, Any], done: bool) -> None:
        if item["id"] not in self.running:
            given = {key: item[key] for key in ("command", "changes", "query") if key in item}
            name = f"mcp__{item['server']}__{item['tool']}" if "server" in item else item["type"]
            self.called(item["id"], name, item.get("arguments") or given, item.get("command", ""))
        if done:
            output = item.get("aggregated_output") or (item.get("result") or {}).get("content")
            # A command can read a skill and then fail at something else.
            worked = item.get("status") != "failed" or "description:" in text_of(output)
            self.returned(item["id"], output, worked)

    def _count(self, usage: Mapping[str, int]) -> None:
        cache = usage.get("cached_input_tokens", 0), usage.get("cache_write_input_tokens", 0)
        self.usage = priced(self.engine, usage["input_tokens"], usage["output_tokens"], *cache)

    def _explain(self, message: str) -> Faulted:
        if message.startswith("Quota exceeded"):
            return Faulted(Fault("fatal", f"{self.engine}: {message}"))
        status = re.search(r"status:? (\d{3})", message)
        return provider_error(str(self.engine), status and int(status[1]), message, _wait(message))


def _wait(message: str) -> float | None:
    """It gives the end of a usage limit in words, in local time, with no date if it is today."""
    found = re.search(r"try again at (?:(\w+ \d+)\w\w, (\d{4}) )?(\d+:\d+ [AP]M)", message, re.I)
    if found:
        day = f"{found[1]} {found[2]}" if found[1] else f"{datetime.now():%b %d %Y}"
        with suppress(ValueError):
            minute = datetime.strptime(f"{day} {found[3]}", "%b %d %Y %I:%M %p")
            return seconds_until(minute.timestamp() + 60)
    return None
