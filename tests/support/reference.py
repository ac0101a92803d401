"""Writes docs/commands.md from the CLI: python -m tests.support.reference"""

from pathlib import Path

from typer.main import get_command

from caliper_opt.cli.main import app

PAGE = Path(__file__).parents[2] / "docs/commands.md"


def reference():
    group = get_command(app)
    top = group.context_class(group, info_name="caliper-opt", terminal_width=98)
    parts = ["# Commands\n\nGenerated from each command's `--help`.\n"]
    for name, command in group.commands.items():
        context = command.context_class(command, info_name=name, parent=top)
        parts.append(f"## `{name}`\n\n```text\n{command.get_help(context)}\n```\n")
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(reference())
