"""What a task's hooks and assertion get to see."""

import os
import re
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from caliper_opt.records.tasks import Task
from caliper_opt.redaction import is_secret
from caliper_opt.sandbox import layout
from caliper_opt.sandbox.base import Command
from caliper_opt.sandbox.boxes import TrialBox
from caliper_opt.sandbox.companions import surroundings

_WITHHELD = re.compile(
    r"(ANTHROPIC|CLAUDE|OPENAI|CODEX|XDG|CALIPER)|(HOME|TMPDIR|PWD|OLDPWD|PYTHONOPTIMIZE)$"
)
_ABOVE_SUITE = re.compile(r"CALIPER_SPEC_DIR\}?\"?/((?:\.\./)+[\w-][\w.-]*)")


@dataclass(frozen=True)
class SuiteCode:
    box: TrialBox
    task: Task
    spec_dir: str
    readable: tuple[str, ...]  # host paths that the code names

    def command(self, command: Command) -> Command:
        """With the suite in sight. It may run the agent's code, so it gets no keys."""
        inherited = {} if self.task.drafted else os.environ.copy()
        env = {name: value for name, value in inherited.items() if _is_passed(name, value)}
        env |= {"CALIPER_WORKDIR": self.box.work, "CALIPER_SPEC_DIR": self.spec_dir}
        reveal = [*command.reveal, *suite_folders(self.spec_dir), *map(Path, self.readable)]
        reveal += _named_beside(self.task, self.spec_dir)
        return replace(command, env=env, reveal=reveal, sees_suite=True)


def code_of(task: Task) -> str:
    return "\n".join((task.setup, task.cleanup, task.assertion.source if task.assertion else ""))


@lru_cache(maxsize=64)
def suite_folders(spec_dir: str) -> tuple[Path, ...]:
    """The suite's folder, and its project, unless that would show the home or /tmp."""
    return surroundings(Path(spec_dir), layout.general_folders()) if spec_dir else ()


def _named_beside(task: Task, spec_dir: str) -> list[Path]:
    """What the code names from the suite's folder, which counts where that is /tmp or the home."""
    code = code_of(task)
    names = _ABOVE_SUITE.findall(code)
    if spec_dir and os.path.realpath(spec_dir) in layout.general_folders():
        lines = " ".join(re.findall(r"^.*(?:SPEC_DIR|__file__|import ).*", code, re.MULTILINE))
        names += [word + end for word in re.findall(r"\w[\w.-]*", lines) for end in ("", ".py")]
    return [Path(spec_dir, name) for name in names]


@lru_cache(maxsize=1024)
def _is_passed(name: str, value: str) -> bool:
    return not (_WITHHELD.match(name) or is_secret(name, value))
