"""`doctor`: what is ready to use, and how to fix what is not."""

import typer

from caliper_opt.cli.options import Json

app = typer.Typer()


@app.command()
def doctor(as_json: Json = False) -> None:
    """Say which engines and which sandbox are ready. Calls no model."""
    from caliper_opt.agents.engines import survey
    from caliper_opt.sandbox.boxes import sandbox_problem
    from caliper_opt.views.documents import print_json

    found, sandbox = list(survey()), sandbox_problem()
    default = next((str(engine) for engine, problem in found if not problem), None)
    if as_json:
        engines = [{"backend": e.backend, "model": e.model, **_state(why)} for e, why in found]
        print_json({"engines": engines, "sandbox": _state(sandbox), "default": default})
    else:
        _print([*((e.backend, why) for e, why in found), ("sandbox", sandbox)], default)


def _state(problem: str) -> dict[str, object]:
    return {"ready": not problem, "problem": problem or None}


def _print(rows: list[tuple[str, str]], default: str | None) -> None:
    from caliper_opt.views.terminal import console, styled

    out = console()
    for name, problem in rows:
        cause, _, command = problem.partition(" Run: ")
        state = styled(f"not ready. {cause}", "yellow") if problem else styled("ready", "green")
        out.print(styled(f"{name:<13}") + state, soft_wrap=True)
        if command:
            out.print(styled(f"{'':<13}{command}", "bold cyan"), soft_wrap=True)
    chosen = f"With no --model, runs use {default}." if default else "No engine is ready."
    out.print(styled(f"\n{chosen} Any program can be one too: --model cmd:PATH"))
