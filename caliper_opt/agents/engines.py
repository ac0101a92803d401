"""From the name of an engine to an agent or a model."""

import difflib
import shutil
import threading
from collections.abc import Iterator
from pathlib import Path

from caliper_opt.agents.backends import BACKENDS
from caliper_opt.agents.base import Agent
from caliper_opt.errors import BadInput, CannotRun
from caliper_opt.models.base import Model
from caliper_opt.records.engines import Engine
from caliper_opt.records.trials import Isolation

ALIASES = {"claude": "claude-code", "anthropic": "claude-api", "openai": "openai-api"}


def parse_engine(text: str, default: Engine | None = None) -> Engine:
    """Read `backend`, `backend:model`, or a bare model of the default's backend."""
    name, _, model = (part.strip() for part in text.partition(":"))
    backend = ALIASES.get(name.lower(), name.lower())
    if backend not in BACKENDS:
        return Engine(_backend_of_bare_model(text.strip(), default), text.strip())
    if backend == "cmd":
        return Engine(backend, _program(model))
    return Engine(backend, model or BACKENDS[backend].default_model())


def survey() -> Iterator[tuple[Engine, str]]:
    """Each backend with its default model, and why it is not ready; empty if it is."""
    for engine in (parse_engine(name) for name in BACKENDS if name != "cmd"):
        yield engine, BACKENDS[engine.backend].problem(engine)


def first_ready() -> Engine:
    for engine, problem in survey():
        if not problem:
            return engine
    raise CannotRun("No engine is ready. To see what each needs, run: caliper-opt doctor")


def require_ready(engine: Engine) -> None:
    if problem := BACKENDS[engine.backend].problem(engine):
        raise CannotRun(f"{engine.backend} is not ready. {problem}")
    if engine.backend == "local":
        from caliper_opt.models.local import prepare

        prepare(engine.model)


def open_agent(engine: Engine) -> Agent:
    return BACKENDS[engine.backend].agent(engine)


def open_model(engine: Engine, isolation: Isolation, stop: threading.Event) -> Model:
    return BACKENDS[engine.backend].model(engine, isolation, stop)


def _program(text: str) -> str:
    if not text:
        raise BadInput("`cmd` needs a program. Write cmd:PATH, as in cmd:./agent.sh")
    path = Path(text).expanduser()
    found = None if path.exists() or "/" in text else shutil.which(text)
    return str(Path(found or path).absolute())


def _backend_of_bare_model(text: str, default: Engine | None) -> str:
    name = text.partition(":")[0].lower()
    likely = difflib.get_close_matches(name, [*BACKENDS, *ALIASES], n=1, cutoff=0.8)
    # A colon is part of a model's name only on servers such as Ollama: `llama3:8b`.
    names_backend = ":" in text and (default is None or default.backend != "openai-api")
    if name and name != "hermes" and not likely and not names_backend:
        backend = (default or first_ready()).backend
        if backend != "cmd":
            return backend
    hint = f"Did you mean {likely[0]}?" if likely else f"The backends are {', '.join(BACKENDS)}."
    raise BadInput(f"{text!r}: there is no such backend. {hint} Write BACKEND or BACKEND:MODEL.")
