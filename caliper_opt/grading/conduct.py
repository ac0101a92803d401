"""Checks on how the agent went about a task: which skills it loaded, and what it reached for."""

import json
import re
import shlex
from collections.abc import Collection, Iterator, Sequence

from caliper_opt.records.trials import Check, Episode, Step
from caliper_opt.redaction import clip

_COMMAND_KEY = re.compile(r"command|cmd|code|script|args|argv", re.IGNORECASE)
_PATH_KEY = re.compile(r"path|file(?:name)?s?$|dir|folder|cwd|glob|ur[il]", re.IGNORECASE)
_CONTENT_KEY = re.compile(r"content|text|string|old|new|body|patch|diff|description|prompt", re.I)
# A here-document is a file's text when `cat` or `tee` takes it, and code when `python` does.
_WRITTEN_DOCUMENT = re.compile(
    r"""(\b(?:cat|tee|apply_patch)\b[^\n<]{0,500})<<-?\s*['"]?(\w+)['"]?([^\n]*)\n.*?^\s*\2$""",
    re.DOTALL | re.MULTILINE,
)
_LONGEST_COMMAND = 100_000


def check_activation(expected: Sequence[str], installed: Collection[str], ep: Episode) -> Check:
    """A skill that is not installed, as in a baseline, cannot be expected."""
    if ep.activated is None:
        return Check("activation", None, "This agent cannot tell which skills it loaded.")
    wanted, loaded = set(expected) & set(installed), set(ep.activated) & set(installed)
    problems = [f"The skill {name} did not load, but should have." for name in wanted - loaded]
    problems += [f"The skill {name} loaded, but should not have." for name in loaded - wanted]
    return Check("activation", not problems, " ".join(sorted(problems)))


def check_forbidden(patterns: Sequence[str], steps: Sequence[Step]) -> Check:
    for step in steps:
        for word in _targets(step) if step.kind == "tool_call" else ():
            if any(re.search(pattern, word) for pattern in patterns):
                message = f"The agent reached for a forbidden file: {clip(word, 200)}"
                return Check("forbidden", False, message)
    return Check("forbidden", True)


def _targets(step: Step) -> Iterator[str]:
    """The strings of a tool call that may name a file, without the text that it writes."""
    try:
        yield from _strings(json.loads(step.text, strict=False), "")
    except (ValueError, RecursionError):
        yield from _words(step.text)


def _strings(value: object, key: str) -> Iterator[str]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _strings(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item, key)
    elif not isinstance(value, str):
        return
    elif _PATH_KEY.search(key):
        yield value
    elif _CONTENT_KEY.search(key):
        return
    elif _COMMAND_KEY.search(key):
        yield from _words(value)
    elif re.fullmatch(r"\S+", value) and re.search(r"[/.]", value):
        yield value


def _words(command: str) -> Iterator[str]:
    """A shell command's words, without those that it only prints or writes."""
    command = _WRITTEN_DOCUMENT.sub(r"\1\3", clip(command, _LONGEST_COMMAND))
    lexer = shlex.shlex(command, posix=True, punctuation_chars="();<>|&\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        words = list(lexer)
    except ValueError:
        words = command.split()
    printing = False
    for before, word in zip(["", *words], words, strict=False):
        if re.fullmatch(r"[();|&\n]+", word):
            printing = False
        elif word in ("echo", "printf"):
            printing = True
        elif before in ("-c", "-lc") and re.search(r"sh$", words[0]):
            yield from _words(word)
        elif not printing or before in ("<", ">", ">>") or re.search(r"\$\(|`", word):
            yield word
