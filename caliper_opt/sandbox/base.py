"""What a trial's isolated place offers to the agents and the checks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol


@dataclass(frozen=True)
class Command:
    argv: Sequence[str]
    timeout: float
    stdin: bytes = b""
    env: Mapping[str, str] = field(default_factory=dict)  # added to the box's own few variables
    reveal: Sequence[Path] = ()  # host paths that it may read, even inside a hidden folder
    scripts: Sequence[Path] = ()  # the user's own: it may read what they name around them
    keeps_files: bool = False  # it may write around its scripts too, as a judge's cache or log
    # Gets each line of standard output as it comes, however much is dropped from the result.
    # Returning True ends the command.
    on_line: Callable[[bytes], bool | None] | None = None
    should_end: Callable[[], bool] | None = None  # asked a few times a second
    sees_suite: bool = False  # for hooks and assertions: of the project, only `.env` is hidden
    read_only: bool = False  # even the trial's own folders


@dataclass(frozen=True)
class Finished:
    code: int | None  # None if we ended it
    stdout: str  # capped: the start and the end are kept
    stderr: str
    timed_out: bool = False


class Box(Protocol):
    """A fresh home, work folder and /tmp, shared by the commands of one trial."""

    isolated: bool
    home: str  # as commands see it
    work: str
    path: str  # the PATH that commands get

    def host_path(self, inner: str) -> Path:
        """Where a path under the box's home, work folder or /tmp really is.

        An agent can plant links there, so once it has run, go through `run`.
        """

    def run(self, command: Command) -> Finished:
        """Run in the work folder. Raises Faulted if the sandbox fails, Interrupted on a stop."""
