"""Running a task's assertion in its box, and telling a fail from an assertion that is broken."""

import ast
import errno
import marshal
import os
import re
import sys
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from caliper_opt.grading.explaining import Program, rewrite
from caliper_opt.grading.transcripts import as_text
from caliper_opt.records.tasks import Assertion
from caliper_opt.records.trials import Check, Episode
from caliper_opt.redaction import clip
from caliper_opt.sandbox.base import Command, Finished
from caliper_opt.sandbox.files import within
from caliper_opt.sandbox.layout import general_folders
from caliper_opt.sandbox.standby import ask_standby, can_stand_in
from caliper_opt.sandbox.suite_code import SuiteCode

TIMEOUT = 60.0
_INLINE = "<assertion>"
_START = "import marshal, sys; exec(marshal.load(sys.stdin.buffer))"
_DEFINES_NAMES = re.compile(r"\b(exec|globals|locals|vars)\b|import \*")
_PRELOADED = ["json", "re", "os", "pathlib"]
_PLAIN_MODULES = {
    *_PRELOADED,
    "collections",
    "csv",
    "datetime",
    "decimal",
    "glob",
    "math",
    "string",
}
_DOES_MORE = re.compile(
    r"exec|eval|__import__|getattr|\bsys\b|system|popen|spawn|fork|access|CALIPER_P|_exit"
    r"|\bexcept\b"  # it could swallow the error that says that it tried to write
)


@dataclass(frozen=True)
class _Raised:
    """What the runner reports of an exception."""

    error: str
    message: str
    exited_well: bool
    missing: str  # a module or a variable
    frames: list[tuple[str, int]]
    path: list[str]
    statement: int | None = None  # the last `assert` that failed, and its operands
    values: dict[int, str] = field(default_factory=dict)


def check_assertion(code: SuiteCode, episode: Episode) -> Check:
    assertion = code.task.assertion
    assert assertion
    if problem := _syntax_problem(assertion):
        return Check("assert", None, f"The assertion cannot start: {problem}")
    done = _run(code, assertion, code.command(_command(assertion, episode)))
    passed, message = _outcome(assertion, done)
    printed = clip(done.stderr.strip(), 600)
    if not passed and printed:
        message += f"\nIt printed: {printed}"
    return Check("assert", passed, message)


def start_problem(assertion: Assertion) -> str:
    """Why the assertion cannot run on any answer, as far as its text shows; empty if it can."""
    if problem := _syntax_problem(assertion):
        return problem
    for node in ast.parse(assertion.source).body:
        if not isinstance(node, ast.Import | ast.ImportFrom):
            break  # from here on it may change sys.path, to import what the agent wrote
        for name in _imported(node):
            if name not in sys.modules and not _is_installed(name, assertion):
                return (
                    f"line {node.lineno}: there is no module named {name!r}. Install it beside "
                    f"caliper-opt ({sys.executable} -m pip install ...). If the agent writes it, "
                    "put `sys.path.insert(0, '.')` before the import."
                )
    return ""


def python_folders() -> tuple[str, ...]:
    """Where this interpreter and its packages are."""
    standard, others = _module_path()
    return (sys.executable, sys.prefix, sys.base_prefix, *standard, *others)


def _run(code: SuiteCode, assertion: Assertion, command: Command) -> Finished:
    box, task = code.box, code.task
    if not (task.setup or task.cleanup) and _only_reads(assertion) and can_stand_in(box):
        greeting = _runner() + _encode({"modules": _PRELOADED, "work": box.work})
        done = ask_standby(box, command, greeting)
        if done.stdout.startswith("started\n") and os.strerror(errno.EROFS) not in done.stdout:
            return replace(done, stdout=done.stdout.removesuffix("ready\n"))
    return box.run(replace(command, stdin=_runner() + command.stdin))


def _command(assertion: Assertion, episode: Episode) -> Command:
    steps = [{"kind": step.kind, "text": step.text, "tool": step.tool} for step in episode.steps]
    variables = {"answer": episode.answer, "transcript": as_text(episode.steps), "steps": steps}
    filename = assertion.file or _INLINE
    job = {
        "code": _program(assertion).code,
        "variables": {**variables, "__file__": filename},
        "sys": {"path": _search_path(assertion), "prefix": sys.prefix, "argv": [filename]},
    }
    # -I keeps the work folder off the module path. -S saves a third of the start-up.
    flags = "-IBuS" if _modules(assertion) <= sys.stdlib_module_names else "-IBu"
    argv = [sys.executable, flags, "-Xutf8", "-c", _START]
    beside = [Path(assertion.file), Path(assertion.file).parent] if assertion.file else []
    reveal = [*map(Path, python_folders()), *beside]
    return Command(argv, TIMEOUT, _encode(job), reveal=reveal)


def _outcome(assertion: Assertion, done: Finished) -> tuple[bool | None, str]:
    started, _, report = done.stdout.partition("\n")
    if started != "started":
        return None, "The assertion could not start."
    if done.timed_out and not report:
        return False, f"The assertion did not finish within {TIMEOUT:g} seconds."
    try:
        fields = ast.literal_eval(report)
        raised = _Raised(**fields) if fields else None
    except (SyntaxError, ValueError, TypeError):
        if done.code == 0 and "_exit(" in assertion.source:
            return True, ""
        return False, f"The assertion's process ended early, with status {done.code}."
    if raised:
        return _judge_exception(assertion, raised)
    if done.code:  # as from an `atexit` handler
        return False, f"The assertion's process exited with status {done.code}."
    return True, ""


def _judge_exception(assertion: Assertion, raised: _Raised) -> tuple[bool | None, str]:
    own_file, trusted = assertion.file or _INLINE, _search_path(assertion)
    line = next((line for file, line in reversed(raised.frames) if file == own_file), 0)
    only_ours = all(
        file == own_file or file.startswith("<frozen") or any(within(file, p) for p in trusted)
        for file, _ in raised.frames
    )
    if raised.exited_well and only_ours:
        return True, ""
    message = f"line {line}: {_reason(assertion, raised, line)}"
    if only_ours and _is_own_fault(assertion, raised):
        return None, f"The assertion is broken: {message}"
    return False, message


def _reason(assertion: Assertion, raised: _Raised, line: int) -> str:
    program, why = _program(assertion), raised.error
    if raised.error == "SystemExit":
        return f"the check exited with: {raised.message or 0}"
    if raised.error == "AssertionError" and raised.statement is not None:
        node = program.statements[raised.statement]
        if node.lineno <= line <= (node.end_lineno or line):
            values = {n: _brief(value) for n, value in raised.values.items()}
            why = program.explain(raised.statement, values) or why
    return f"{why}: {clip(raised.message, 600)}" if raised.message else why


def _brief(value: str) -> str:
    return clip(value, 400).replace("\n", " ")


def _is_own_fault(assertion: Assertion, raised: _Raised) -> bool:
    """A module or a variable is missing that the agent could not have supplied."""
    if raised.error in ("ModuleNotFoundError", "ImportError"):
        return raised.path == _search_path(assertion) and "import_module" not in assertion.source
    if raised.error != "NameError" or _DEFINES_NAMES.search(assertion.source):
        return False
    return raised.missing not in _bound_names(assertion.source)


def _bound_names(source: str) -> set[str]:
    names = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
    return names


def _syntax_problem(assertion: Assertion) -> str:
    try:
        _program(assertion)
    except SyntaxError as error:
        return f"line {error.lineno}: {error.msg}."
    except (ValueError, RecursionError) as error:
        return f"{error}."
    return ""


@lru_cache(maxsize=2048)
def _program(assertion: Assertion) -> Program:
    return rewrite(assertion.source, assertion.file or _INLINE)


@lru_cache(maxsize=2048)
def _modules(assertion: Assertion) -> frozenset[str]:
    nodes = ast.walk(ast.parse(assertion.source))
    imports = (node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom))
    return frozenset(name for node in imports for name in _imported(node))


def _only_reads(assertion: Assertion) -> bool:
    """Whether its text shows that it runs no other code, the agent's least of all."""
    return _modules(assertion) <= _PLAIN_MODULES and not _DOES_MORE.search(assertion.source)


def _imported(node: ast.Import | ast.ImportFrom) -> list[str]:
    names = [node.module] if isinstance(node, ast.ImportFrom) else [a.name for a in node.names]
    return [name.partition(".")[0] for name in names if name]


def _is_installed(module: str, assertion: Assertion) -> bool:
    return bool(PathFinder.find_spec(module, _search_path(assertion)) or find_spec(module))


def _search_path(assertion: Assertion) -> list[str]:
    standard, others = _module_path()
    return [*standard, *([str(Path(assertion.file).parent)] if assertion.file else []), *others]


@cache
def _module_path() -> tuple[list[str], list[str]]:
    """The standard library's folders, and the rest."""
    usable = [p for p in sys.path if p.startswith("/") and p not in general_folders()]
    library = str(Path(os.__file__).parent)
    standard = [p for p in usable if within(p, library) and "-packages" not in p]
    return standard, [p for p in usable if p not in standard]


@cache
def _runner() -> bytes:
    source = Path(__file__).with_name("runner.py").read_text("utf-8")
    return marshal.dumps(compile(source, "<runner>", "exec"))


def _encode(job: dict[str, Any]) -> bytes:
    return marshal.dumps(marshal.dumps(job))
