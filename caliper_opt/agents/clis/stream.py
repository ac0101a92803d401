"""Reading a CLI's JSON events, as they come, into the parts of an episode."""

import json
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal

from caliper_opt.agents.common import skills_named
from caliper_opt.errors import Faulted
from caliper_opt.records.engines import Engine, Usage
from caliper_opt.records.trials import Step
from caliper_opt.redaction import clip

MAX_STEP = 200_000  # characters


class Stream(ABC):
    def __init__(self, engine: Engine, skills: Sequence[str]) -> None:
        self.engine, self.skills = engine, skills
        self.steps: list[Step] = []
        self.answer = self.model = self.version = self.stderr = ""
        self.usage = Usage()
        self.listed = skills  # those that the CLI accepts
        self.loaded: list[str] = []
        self.finished = self.cut_off = False
        self.failure = ""  # the agent's own
        self.error: Faulted | None = None
        self.running: dict[str, list[str]] = {}  # tool calls in flight, and the skills they load
        self._progressed_at = time.monotonic()

    @abstractmethod
    def read(self, event: Any) -> None: ...

    def settle(self, stderr: str) -> None:
        """Once the CLI has ended, fill in whatever its events left out."""
        self.stderr = stderr.strip()

    def progressed(self) -> None:
        self._progressed_at = time.monotonic()

    def last_progress(self) -> float:
        """When the model or a tool last did something. The CLI's own notices do not count."""
        return self._progressed_at

    def feed(self, line: bytes) -> None:
        # An event of an unexpected shape is skipped: the rest of the episode still counts.
        with suppress(ValueError, RecursionError, TypeError, LookupError, AttributeError):
            self.read(json.loads(line.decode(errors="replace"), strict=False))

    def said(self, text: str) -> None:
        if text:
            self.answer = text
            self._add("assistant", text)

    def called(self, call_id: str, tool: str, arguments: object, reads: object = "") -> None:
        """`reads` is the path or command, if it is a tool that could load a skill."""
        self._add("tool_call", json.dumps(arguments, ensure_ascii=False), tool)
        self.running[call_id] = skills_named(str(reads), self.skills)

    def returned(self, call_id: str, content: object, worked: bool) -> None:
        self._add("tool_result", text_of(content))
        loads = self.running.pop(call_id, [])
        self.loaded += loads if worked else []

    def _add(
        self, kind: Literal["assistant", "tool_call", "tool_result"], text: str, tool: str = ""
    ) -> None:
        self.steps.append(Step(kind, clip(text, MAX_STEP), tool))
        self.progressed()


def text_of(content: object) -> str:
    """The text in a string or in a list of content blocks."""
    match content:
        case str(text) | {"text": str(text)}:
            return text
        case list(blocks):
            return "\n".join(filter(None, map(text_of, blocks)))
    return ""
