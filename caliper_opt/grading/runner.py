"""The program that runs assertions in the sandbox, for `assertions.py`.

It is sent there compiled, and imports only built-in modules, so that it starts quickly. For each
assertion it prints one line when it has started, and one with the outcome.
"""

import builtins
import marshal
import posix
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_LONGEST_VALUE = 10_000  # cut further once it has been redacted

_operands: "dict[int, dict[int, object]]" = {}  # by assert statement, then by operand
_last_failure: "dict[str, object]" = {}


def serve(modules: "list[str]", work: str) -> None:
    """Run each job that comes in a process of its own, with these modules already loaded."""
    for name in modules:
        __import__(name)
    while True:
        posix.write(1, b"ready\n")
        job = _next_job()
        if posix.fork() == 0:
            try:
                posix.chdir(work)
                run(job)
            finally:
                posix._exit(0)
        posix.wait()


def run(job: "dict[str, Any]") -> None:
    # The report gets a descriptor of its own, so nothing that is printed can pass for it.
    report, own_process = posix.dup(1), posix.getpid()
    posix.dup2(2, 1)
    posix.write(report, b"started\n")
    try:
        exec(job["code"], _namespace(job))
        outcome = {}
    except BaseException as error:
        outcome = _describe(error)
    if posix.getpid() == own_process:
        posix.write(report, ascii(outcome).encode() + b"\n")


def _next_job() -> "Any":
    return marshal.loads(marshal.load(sys.stdin.buffer))  # as bytes, it is read in one piece


def _namespace(job: "dict[str, Any]") -> "dict[str, object]":
    vars(sys).update(job["sys"])
    hooks = {"__begin__": _begin, "__operand__": _operand, "__failed__": _failed}
    vars(builtins).update(hooks, exit=sys.exit, quit=sys.exit)  # only `site` would define these
    module = sys.modules["__main__"] = type(sys)("__main__")
    vars(module).update(job["variables"])
    return vars(module)


def _begin(statement: int) -> bool:
    _operands[statement] = {}
    return True


def _operand(statement: int, operand: int, value: object) -> object:
    _operands[statement][operand] = value
    return value


def _failed(statement: int, message: object = "") -> object:
    values = {operand: _show(value, _stable) for operand, value in _operands[statement].items()}
    _last_failure.update(statement=statement, values=values)
    return message


def _describe(error: BaseException) -> "dict[str, object]":
    frames, traceback = [], error.__traceback__
    while traceback:
        frames.append((traceback.tb_frame.f_code.co_filename, traceback.tb_lineno))
        traceback = traceback.tb_next
    return {
        "error": type(error).__name__,
        "message": _show(error, str),
        "exited_well": isinstance(error, SystemExit) and error.code in (0, None),
        "missing": (error.name or "") if isinstance(error, ImportError | NameError) else "",
        "frames": frames[1:][-100:],
        "path": [str(folder) for folder in sys.path],
        **_last_failure,
    }


def _stable(value: object) -> str:
    if isinstance(value, set) and value:
        return "{" + ", ".join(sorted(map(repr, value))) + "}"
    return value.__name__ if isinstance(value, type | type(sys)) else repr(value)


def _show(value: object, as_text: "Callable[[object], str]") -> str:
    try:
        text = as_text(value)
    except Exception:
        return f"<{type(value).__name__}>"
    half = _LONGEST_VALUE // 2
    return text if len(text) <= _LONGEST_VALUE else f"{text[:half]}...{text[-half:]}"


if __name__ == "__main__":
    first = _next_job()
    if "modules" in first:
        serve(**first)
    run(first)
