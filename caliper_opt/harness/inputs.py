"""Copying the host's files that a task names, without the outputs of earlier runs."""

import os
import re
import stat
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from caliper_opt.errors import BadInput
from caliper_opt.grading.explaining import without_answer
from caliper_opt.harness.named_paths import role
from caliper_opt.records.skills import File
from caliper_opt.records.trials import TrialRequest
from caliper_opt.sandbox.files import walk, within

MAX_BYTES = 50_000_000  # for one task
MAX_FILES = 5000
_MAX_SUSPECTS = 20
_ANY_ANSWER = "Done."


@dataclass(frozen=True)
class Gathering:
    """Collects the inputs of one task."""

    request: TrialRequest  # with `shared`, and no inputs yet
    where: str  # the suite and the task, for messages
    passes: Callable[[TrialRequest, str], bool]  # its assertion, given an answer and no agent
    warn: Callable[[str], None]

    def inputs(self) -> tuple[File, ...]:
        folders = {f"{Path(p).parent}/" for p in self.request.shared if Path(p).parent.is_dir()}
        files = [File(folder, b"") for folder in sorted(folders - {"//"})]
        files += self._read([entry for path in self.request.shared for entry in self._list(path)])
        return tuple(self._without_stale(files) if self.request.task.assertion else files)

    def _list(self, path: str) -> Iterator[tuple[str, os.stat_result]]:
        if not Path(path).exists():
            return
        entries = walk(path, ()) if Path(path).is_dir() else [(path, Path(path).stat())]
        if Path(path).is_dir():
            yield path, Path(path).stat()
        if not self._is_output(path):
            yield from (entry for entry in entries if not self._is_output(entry[0]))

    def _read(self, entries: Sequence[tuple[str, os.stat_result]]) -> list[File]:
        if len(entries) > MAX_FILES or sum(seen.st_size for _, seen in entries) > MAX_BYTES:
            raise BadInput(
                f"{self.where}: {', '.join(self.request.shared)} would be copied into every trial, "
                f"and is over the limit of {MAX_FILES} files or {MAX_BYTES // 10**6} MB. "
                "Name only the files that the task needs."
            )
        files = [File(f"{path}/", b"") for path, seen in entries if stat.S_ISDIR(seen.st_mode)]
        try:
            return files + [
                File(path, Path(path).read_bytes(), bool(seen.st_mode & stat.S_IXUSR))
                for path, seen in entries
                if stat.S_ISREG(seen.st_mode)
            ]
        except OSError as error:
            raise BadInput(f"{self.where}: {error.filename}: {error.strerror}.") from error

    def _without_stale(self, files: list[File]) -> list[File]:
        """Leave out the one file that makes the assertion pass with no agent, or refuse."""
        present = [file.path for file in files if not file.path.endswith("/")]
        roots = [root for root in self.request.shared if any(within(p, root) for p in present)]
        named = [path for path in present if self._is_checked(path)][:_MAX_SUSPECTS] or roots
        doubtful = [path for path in named if self._role(path) in ("", "output")]
        for answer in dict.fromkeys((_ANY_ANSWER, self._likely_answer() if doubtful else "")):
            if answer and roots and self._decisive(files, [roots], answer):
                stale = self._decisive(files, [[path] for path in doubtful], answer)
                if len(stale) == 1:
                    why = "passes the assertion as it is, so it is left out"
                    self.warn(f"{self.where}: {stale[0]} {why}.")
                    return _without(files, stale)
                if stale or answer == _ANY_ANSWER:
                    raise self._refusal("the assertion passes", stale or named)
        self._check_files_alone(files, [path for path in named if self._role(path) != "input"])
        return files

    def _check_files_alone(self, files: list[File], suspects: Sequence[str]) -> None:
        """A check on the answer that no guess gets past must not hide a stale file."""
        task = self.request.task
        if suspects and task.assertion and (source := without_answer(task.assertion.source)):
            task = replace(task, assertion=replace(task.assertion, source=source))
            partial = replace(self, request=replace(self.request, task=task))
            if stale := partial._decisive(files, [[path] for path in suspects], ""):
                raise self._refusal("the assertion's checks on files pass", stale)

    def _decisive(self, files: list[File], groups: Sequence[list[str]], answer: str) -> list[str]:
        """If the assertion passes with all the files, the paths of each group that it needs."""

        def passes(left_out: Sequence[str]) -> bool:
            request = replace(self.request, inputs=tuple(_without(files, left_out)))
            return self.passes(request, answer)

        return [p for group in groups if not passes(group) for p in group] if passes(()) else []

    def _refusal(self, what: str, paths: Sequence[str]) -> BadInput:
        return BadInput(
            f"{self.where}: {what} before the agent has done anything, because of "
            f"{', '.join(paths)}. Delete what an earlier run left there, or have `setup` make "
            "the input."
        )

    def _likely_answer(self) -> str:
        """The strings that the assertion looks for in the answer, to get past those checks."""
        lines = [line for line in self._source().splitlines() if "answer" in line]
        return " ".join(text for _, text in re.findall(r"""(["'])(.+?)\1""", "\n".join(lines)))

    def _is_output(self, path: str) -> bool:
        return self._is_checked(path) and self._role(path) == "output"

    def _is_checked(self, path: str) -> bool:
        return Path(path).name in self._source()

    def _role(self, path: str) -> str:
        return role(path, self.request.task, self.request.skill)

    def _source(self) -> str:
        return self.request.task.assertion.source if self.request.task.assertion else ""


def _without(files: list[File], paths: Sequence[str]) -> list[File]:
    return [file for file in files if not any(within(file.path, path) for path in paths)]
