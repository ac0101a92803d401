"""A suite as the harness sees it, whichever format it was written in."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from caliper_opt.records.skills import File


@dataclass(frozen=True)
class Assertion:
    source: str
    file: str = ""  # absolute path, unless it was written inline


@dataclass(frozen=True)
class Turn:
    """One turn of the conversation that comes before a task's prompt."""

    role: Literal["user", "assistant"]
    text: str
    shell: tuple[tuple[str, str], ...] = ()  # each command that the assistant ran, and its output


@dataclass(frozen=True)
class Task:
    name: str
    prompt: str
    expect: tuple[str, ...] = ()  # criteria for the judge
    assertion: Assertion | None = None
    activates: tuple[str, ...] | None = None  # exactly the skills that should load
    setup: str = ""
    cleanup: str = ""
    files: tuple[File, ...] = ()  # put in the work folder
    history: tuple[Turn, ...] = ()
    timeout: float | None = None
    holdout: bool = False
    drafted: bool = False  # written by a model, so its code runs only in a sandbox
    variant_of: str = ""  # the task it was drafted from; a variant only decides `transfer`


@dataclass(frozen=True)
class McpServer:
    """`${VAR}` in `env`, `url` and `headers` is expanded in the trial, so no secret is stored."""

    name: str
    type: Literal["stdio", "http", "sse"] = "stdio"
    command: str = ""
    args: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    url: str = ""
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Conditions:
    """What a suite says of all its tasks. Paths are absolute."""

    spec_dir: str = ""
    tools: bool = True
    forbidden_files: tuple[str, ...] = ()  # regular expressions
    extra_path: tuple[str, ...] = ()
    mcp: tuple[McpServer, ...] = ()
    user_customizations: bool = False
    old_form: bool = False  # its code may name the suite's files by relative paths


@dataclass(frozen=True)
class Suite:
    path: str
    tasks: tuple[Task, ...]
    conditions: Conditions = Conditions()
    skills: tuple[str, ...] = ()  # the SKILL.md files that it names, as absolute local paths
    private: tuple[str, ...] = ()  # its own file, and every file that holds checks or answers
    model: str = ""  # `backend[:model]`, where the suite names one
    judge_model: str = ""
    fixtures: tuple[str, ...] = ()  # where its tasks' files were read from
    bare: bool = False  # it says `skills: []`, so no skill is looked for beside it

    @cached_property
    def by_name(self) -> Mapping[str, Task]:
        return {task.name: task for task in self.tasks}
