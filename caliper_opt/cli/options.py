"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
RunsDir = Annotated[
    Path | None, typer.Option(help="Where runs are stored. [default: runs]", show_default=False)
]
