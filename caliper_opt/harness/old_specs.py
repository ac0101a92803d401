"""Relative paths in specs from before Caliper 0.13, whose code ran beside the suite.

A path counts as the suite's if it exists there and the agent is not told of it. So what the agent
is asked to write is looked for in the work folder, where no earlier run has left anything.
"""

import os
import re
import shlex
from dataclasses import replace
from pathlib import Path

from caliper_opt.harness.named_paths import conversation
from caliper_opt.records.tasks import Task
from caliper_opt.records.trials import TrialRequest
from caliper_opt.sandbox.suite_code import suite_folders

_STRING = re.compile(r"""(["'])((?:\.\.?/)?\w[\w ./-]{0,200})\1""")
_WORD = re.compile(r"""(?<![^\s"'=<(])((?:\.\.?/)*\w[\w./-]{0,200})(["']? /)?""")
_WRITES = re.compile(r"(?:>|\b(?:rm|mkdir|touch|tee|mv)\b)[^;&|\n<]*")


def with_hooks_in_place(request: TrialRequest) -> Task:
    """The task, with each hook that names a file of the project run in that file's folder."""

    def in_place(hook: str) -> str:
        words = _files_read(hook) if _is_old(hook, request) else []
        names = [name for name in words if not _is_told(name, request)]
        for folder in suite_folders(request.conditions.spec_dir):
            if any(os.path.lexists(folder / name) for name in names):
                return f"cd {shlex.quote(str(folder))} || exit\n{hook}"
        return hook

    task = request.task
    return replace(task, setup=in_place(task.setup), cleanup=in_place(task.cleanup))


def links_for_assertion(request: TrialRequest) -> dict[str, str]:
    """The assertion's relative paths that mean the suite's folder, each with what it means."""
    source = request.task.assertion.source if request.task.assertion else ""
    links, is_old = {}, _is_old(source, request)
    for name in {os.path.normpath(name) for _, name in _STRING.findall(source) if is_old}:
        target = os.path.realpath(Path(request.conditions.spec_dir, name))
        if target in request.shared or (os.path.lexists(target) and not _is_told(name, request)):
            links[name] = target
    return {name: links[name] for name in links if str(Path(name).parent) not in links}


def _is_old(code: str, request: TrialRequest) -> bool:
    """Specs for 0.10 to 0.12 look like today's, but had to pass files by absolute paths."""
    task = request.task
    if task.drafted or re.search("CALIPER_(WORKDIR|SPEC_DIR)", code):
        return False
    return request.conditions.old_form or (
        not task.files and any(p in code for p in request.shared)
    )


def _files_read(hook: str) -> list[str]:
    """Words that look like a path, or stand before one as in `cp -r fixtures /tmp/a`."""
    written = " ".join(_WRITES.findall(hook))
    words = [word for word, before in _WORD.findall(hook) if before or re.search(r"[./]", word)]
    return [word for word in words if not re.search(rf"[\s>'\"]{re.escape(word)}", written)]


def _is_told(name: str, request: TrialRequest) -> bool:
    """A folder's name, such as `tests`, counts only as the start of a path."""
    files = request.skill.files if request.skill else ()
    texts = [conversation(request.task), *(file.data.decode(errors="replace") for file in files)]
    end = "/" if Path(request.conditions.spec_dir, name).is_dir() else r"(?![\w-])"
    pattern = re.compile(rf"(?<![\w./-])(?:\./)?{re.escape(os.path.normpath(name))}{end}")
    return any(pattern.search(text) for text in texts)
