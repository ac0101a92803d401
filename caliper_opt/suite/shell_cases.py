"""Fill placeholders in shell code, so that a value is always one word and never code.

Each value is assigned to a variable first. The script only ever expands that variable, so even
where the quoting around it is misjudged, the shell does not parse the value.
"""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from caliper_opt.suite.placeholders import MARK, Filler, Row, mark, unmark
from caliper_opt.suite.problems import Problem

_HERE = r"(?<!<)<<-?[ \t]*(?P<quote>['\"\\]?)(?P<end>[\w.-]+)['\"]?"
_IN_QUOTES = re.compile(r"\\.|\$\(\(.*?\)\)|\$\(|\w+|.", re.S)
_IN_CODE = re.compile(rf"'[^']*'|(?<!\S)#[^\n]*|{_HERE}|{_IN_QUOTES.pattern}", re.S)


@dataclass(frozen=True)
class _Verbatim:
    """The lines of a `<<'END'` document, where the shell expands nothing."""

    text: str
    end: str

    def fill(self, columns: tuple[str, ...], row: Row) -> str:
        text = unmark(self.text, columns, row)
        if self.end in (line.lstrip("\t") for line in text.split("\n")):
            raise Problem(f"a value holds the line `{self.end}`. End the document by another word.")
        return text


def shell_filler(template: str, columns: tuple[str, ...]) -> Filler:
    marked = mark(template, columns)
    pieces = list(_pieces(marked))
    used = dict(re.findall(r"\$\{(_case_(\d+)_)\}", "".join(map(str, pieces))))

    def fill(row: Row) -> str:
        values = (f"{name}={shlex.quote(row[columns[int(n)]])}\n" for name, n in used.items())
        script = (p if isinstance(p, str) else p.fill(columns, row) for p in pieces)
        return "".join((*values, *script))

    return fill


def _pieces(script: str) -> Iterator[str | _Verbatim]:
    closers: list[str] = []  # of the quotes and parentheses that are open
    documents: list[re.Match[str]] = []  # those that start after this line
    at = 0
    while token := (_IN_QUOTES if closers[-1:] == ['"'] else _IN_CODE).match(script, at):
        text, at = token[0], token.end()
        quoted = closers[-1:] == ['"']
        yield _expand(text, quoted)
        if closers[-1:] == [text]:
            closers.pop()
        elif text in ('"', "`"):
            closers.append(text)
        elif text == "$(" or (text == "(" and not quoted):
            closers.append(")")
        elif token.lastgroup == "end":
            documents.append(token)
        while text == "\n" and not quoted and documents:
            piece, at = _document(script, at, documents.pop(0))
            yield piece


def _expand(token: str, quoted: bool) -> str:
    if quoted or token.startswith("$(("):
        return MARK.sub(r"${\g<0>}", token)
    return MARK.sub(r"""'"${\g<0>}"'""" if token.startswith("'") else r'"${\g<0>}"', token)


def _document(script: str, start: int, opening: re.Match[str]) -> tuple[str | _Verbatim, int]:
    closing = re.compile(rf"^\t*{re.escape(opening['end'])}$", re.M).search(script, start)
    stop = closing.start() if closing else len(script)
    text = script[start:stop]
    return _Verbatim(text, opening["end"]) if opening["quote"] else _expand(text, True), stop
