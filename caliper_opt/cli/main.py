"""The `caliper-opt` command."""

import sys

import typer

from caliper_opt.cli import authoring, doctor, history, measuring, optimizing, validate
from caliper_opt.errors import CaliperError

app = typer.Typer(
    help="Improve an agent skill from its failing trials, and prove the gain.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for group in (optimizing, measuring, history, authoring, validate, doctor):
    app.add_typer(group.app)


def main() -> None:
    try:
        app()
    except CaliperError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
