"""The `cmd:` backend: any executable that reads a prompt and prints an answer."""

import os
import re
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel, ConfigDict, NonNegativeFloat, NonNegativeInt, ValidationError

from caliper_opt.agents.base import Assignment
from caliper_opt.agents.common import all_skills, encode, install, refusal, timed_out
from caliper_opt.agents.launching import interpreter, needed_paths, passed_variables
from caliper_opt.errors import Faulted
from caliper_opt.models.base import Message, Query, Reply
from caliper_opt.models.pricing import estimate_tokens, priced
from caliper_opt.records.engines import Engine, Fault
from caliper_opt.records.tasks import Conditions, Task
from caliper_opt.records.trials import Episode, Step
from caliper_opt.redaction import clip
from caliper_opt.sandbox.base import Box, Command, Finished

TRY_AGAIN_LATER = 75  # EX_TEMPFAIL
_LACKED_SOMETHING = re.compile(r"Read-only file system|No module named|find module|API.KEY", re.I)
_WHAT_IT_GETS = (
    "\n(A program runs in a fresh home with few variables, and can write little else. To hand it "
    "more, name variables in CALIPER_PASS_ENV and files in CALIPER_PASS_PATHS.)"
)


class Report(BaseModel):
    """What a program may write to $CALIPER_REPORT."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    activated: tuple[str, ...] | None = None
    model: str = ""
    input_tokens: NonNegativeInt = 0
    output_tokens: NonNegativeInt = 0
    cost: NonNegativeFloat = 0.0


class ProgramAgent:
    shows_descriptions = True

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def gives_shell(self, conditions: Conditions) -> bool:
        return False

    def cannot(self, task: Task, conditions: Conditions) -> str:
        return refusal(task, conditions, ("activates", "files"), "a program gets only the prompt")

    def act(self, assignment: Assignment, box: Box) -> Episode:
        task, folder = assignment.task, f"{box.home}/skills"
        install(box, folder, all_skills(assignment))
        episode = _run(self._engine, box, task.prompt, assignment.timeout, skills=folder)
        if task.activates is not None and episode.activated is None and not episode.failure:
            message = (
                f"The task {task.name!r} checks `activates`, but {self._engine} did not say which "
                'skills it loaded. Have it write {"activated": ["name"]} to $CALIPER_REPORT.'
            )
            raise Faulted(Fault("fatal", message), episode.usage)
        return episode


class ProgramModel:
    small = False

    def __init__(self, engine: Engine, box: Box) -> None:
        self._engine = engine
        self._box = box

    def complete(self, query: Query) -> Reply:
        parts = (query.system, *(message.text for message in query.messages))
        episode = _run(self._engine, self._box, "\n\n".join(filter(None, parts)), query.timeout)
        if episode.failure:
            fault = Fault("transient", f"{self._engine}: {episode.failure}")
            raise Faulted(fault, episode.usage, episode.answer)
        return Reply(Message("assistant", episode.answer), episode.usage, episode.model)


def program_problem(engine: Engine) -> str:
    """Why the program cannot start, and the fix; empty if it can."""
    path = Path(engine.model)
    if not path.is_file():
        fix = "To give it arguments, put them in a script." if " " in path.name else ""
        return f"{path} is not a file. Write cmd:PATH, with a program's path. {fix}".strip()
    if not os.access(path, os.R_OK | os.X_OK):
        return f"{path} is not executable. Run: chmod +rx {path}"
    with path.open("rb") as file:
        start = file.read(512)
    first_line = start.partition(b"\n")[0]
    if not start.startswith(b"#!"):
        return "" if b"\0" in start else f"{path} has no #! line. Start it with one, like #!/bin/sh"
    if first_line.endswith(b"\r"):
        return f"{path} has Windows line ends, which break its #! line. Save it with LF."
    if interpreter(path, os.environ.get("PATH", os.defpath)) is None:
        return f"{path}, line 1: its interpreter is not installed. Install it, or change the line."
    return ""


def _run(engine: Engine, box: Box, prompt: str, timeout: float, skills: str = "") -> Episode:
    """`skills` is an agent's folder of them. A judge or proposer has none, and may keep files."""
    program, report_file = Path(engine.model), f"{box.home}/.caliper-report.json"
    env = {**passed_variables(), "CALIPER_REPORT": report_file}
    env |= {"CALIPER_SKILLS_DIR": skills} if skills else {}
    command = Command([str(program)], timeout, encode(prompt), env, needed_paths(program, box.path))
    done = box.run(replace(command, scripts=[program], keeps_files=not skills))
    report = _read_report(engine, box, report_file) if done.code is not None else Report()
    tokens = report.input_tokens, report.output_tokens
    if engine.price and not any(tokens) and not report.cost:
        tokens = estimate_tokens(prompt), estimate_tokens(done.stdout)
    usage = priced(engine, *tokens, reported_cost=report.cost)
    if done.code == TRY_AGAIN_LATER:
        message = f"{engine} asked to be tried again later. {clip(done.stderr, 500)}"
        raise Faulted(Fault("transient", message.strip()), usage)
    episode = Episode(activated=report.activated, usage=usage, model=report.model)
    return _with_output(episode, prompt, done, timeout)


def _with_output(episode: Episode, prompt: str, done: Finished, timeout: float) -> Episode:
    answer = done.stdout.rstrip("\r\n")
    steps = [Step("user", prompt), Step("assistant", answer)]
    if done.stderr:
        steps.append(Step("stderr", done.stderr))
    failure = ""
    if done.timed_out:
        failure = timed_out(timeout)
    elif done.code:
        failure = f"The program exited with status {done.code}. {clip(done.stderr, 500)}".strip()
        failure += _WHAT_IT_GETS if _LACKED_SOMETHING.search(done.stderr) else ""
    return replace(episode, answer=answer, steps=tuple(steps), failure=failure)


def _read_report(engine: Engine, box: Box, path: str) -> Report:
    if not os.path.lexists(box.host_path(path)):
        return Report()
    try:
        return Report.model_validate_json(box.run(Command(["cat", path], timeout=30)).stdout)
    except ValidationError as error:
        first = error.errors()[0]
        place = "".join(f"{key}: " for key in first["loc"])
        message = f"{engine} wrote a $CALIPER_REPORT that cannot be read: {place}{first['msg']}"
        raise Faulted(Fault("transient", message)) from error
