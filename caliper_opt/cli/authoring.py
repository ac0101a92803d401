"""`init`, `audit` and `regrade`."""

from pathlib import Path
from typing import Annotated

import typer

from caliper_opt.cli.options import (
    Json,
    with_choices,
)

app = typer.Typer()
MOST_GROWTH = 200


@app.command()
@with_choices(
    "model", "proposer_model", "price", "max_cost", "max_time", "runs_dir", "prompts", "sandbox"
)
def init(
    target: Annotated[Path, typer.Argument(metavar="SKILL", help="With --grow, or its suite.")],
    grow: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, max=MOST_GROWTH, help="Add N tasks to the suite."),
    ] = None,
    spec: Annotated[
        Path | None, typer.Option(help="The suite to write. [default: in the skill's folder]")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Skip the interview.")] = False,
    as_json: Json = False,
    **flags: object,
) -> None:
    """Draft a suite for a skill, or add tasks to one. The proposer's model writes them."""
    from caliper_opt.authoring.writing import grow_suite
    from caliper_opt.cli.drafting import start_suite
    from caliper_opt.jobs.choices import choose
    from caliper_opt.suite.finding import resolve
    from caliper_opt.views.documents import print_json
    from caliper_opt.views.drafted import print_next_steps, print_written, say, written_json

    choices = choose(**flags)
    if grow:
        written = grow_suite(resolve(target, spec), grow, choices, say)
    else:
        written = start_suite(target, spec, choices, ask=not yes)
    if as_json:
        print_json(written_json(written))
    else:
        print_written(written)
        print_next_steps(written)
