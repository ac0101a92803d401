"""The agent for a model that is called from this process."""

import threading
from collections.abc import Callable

from caliper_opt.agents.base import Assignment
from caliper_opt.agents.common import refusal
from caliper_opt.agents.direct import answer_directly, cannot_without_tools
from caliper_opt.agents.tool_loop import ToolLoop
from caliper_opt.models.base import Model
from caliper_opt.records.tasks import Conditions, Task
from caliper_opt.records.trials import Episode
from caliper_opt.sandbox.base import Box


class InProcessAgent:
    def __init__(self, connect: Callable[[threading.Event], Model], has_tools: bool) -> None:
        self._connect = connect
        self._has_tools = has_tools
        self.shows_descriptions = has_tools

    def gives_shell(self, conditions: Conditions) -> bool:
        return self._has_tools and conditions.tools

    def cannot(self, task: Task, conditions: Conditions) -> str:
        if not conditions.tools:
            return cannot_without_tools(task, conditions)
        if not self._has_tools:
            return "tools (if the tasks need none, put `tools: false` at the top of the suite)"
        supported = ("activates", "files", "history")
        return refusal(task, conditions, supported, "that takes an agent CLI, such as claude-code")

    def act(self, assignment: Assignment, box: Box) -> Episode:
        model = self._connect(assignment.stop)
        if not assignment.conditions.tools:
            return answer_directly(model, assignment)
        return ToolLoop(model, assignment, box).run()
