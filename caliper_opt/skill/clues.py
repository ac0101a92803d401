"""The phrases by which a task's input or answer can be recognised in other text."""

import ast
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from caliper_opt.records.tasks import Task
from caliper_opt.suite.assertions import parse_python
from caliper_opt.suite.problems import Problem

Words = tuple[str, ...]

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, Japanese and Chinese
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_QUOTED = re.compile(r"""["`\u201c]([^"`\u201d\n]+)["`\u201d]|(?<!\w)'([^'\n]+)'(?!\w)""")
_SHORTEST_RUN, _LONGEST_RUN = 5, 8  # words in a row that make a partial quotation
_FIXTURE_BYTES = 2_000_000  # shared evenly among the tasks
_MOST = 0.6  # the share of a short input that stands for all of it
_MAX_SLOTS = 4


class Clue(NamedTuple):
    words: Words
    is_input: bool
    strong: bool  # enough alone; a weak one counts only beside another of the same task


class Material(NamedTuple):
    inputs: tuple[Words, ...]
    criteria: tuple[Words, ...]
    literals: tuple[Clue, ...]  # the answers that its checks spell out


def words(text: str) -> Words:
    """Case, spacing and punctuation do not count."""
    return tuple(_WORD.findall(unicodedata.normalize("NFKC", text).casefold()))


def material(task: Task, task_count: int) -> Material:
    share = _FIXTURE_BYTES // task_count // max(1, len(task.files))
    files = (file.data[:share] for file in task.files if b"\0" not in file.data[:share])
    texts = (task.prompt, task.setup, *(turn.text for turn in task.history))
    inputs = map(words, (*texts, *(data.decode(errors="replace") for data in files)))
    quoted = [(a or b, False) for text in task.expect for a, b in _QUOTED.findall(text)]
    literals = (*quoted, *_assertion_literals(task.assertion.source if task.assertion else ""))
    return Material(
        tuple(filter(None, inputs)),
        tuple(filter(None, map(words, task.expect))),
        tuple(_answer(found, whole) for text, whole in literals if (found := words(text))),
    )


def boilerplate(materials: Sequence[Material]) -> set[Words]:
    """The runs of three words that many tasks share."""
    counts = Counter(
        triple
        for each in materials
        for triple in {t for text in (*each.inputs, *each.criteria) for t in _triples(text)}
    )
    many = max(2, math.isqrt(len(materials)))
    return {triple for triple, count in counts.items() if count >= many}


def clues(found: Material, shared: set[Words]) -> Iterator[Clue]:
    yield from found.literals
    for text in found.inputs:
        yield Clue(text, True, len(text) >= 3 or _is_rare(text))
        yield from _own_clues(text, shared, is_input=True)
    for text in found.criteria:
        yield from _own_clues(text, shared, is_input=False)


def _own_clues(text: Words, shared: set[Words], is_input: bool) -> Iterator[Clue]:
    common = [triple in shared for triple in _triples(text)]
    own = [not any(common[at : at + 3]) for at in range(len(text))]
    total = sum(own)
    # A rule may well restate a short criterion; that is learning, not quoting.
    width = min(max(math.ceil(_MOST * total), _SHORTEST_RUN), _LONGEST_RUN)
    width = width if is_input else _LONGEST_RUN
    for at in range(len(text) - width + 1):
        if sum(own[at : at + width]) >= min(total, width // 2 + 1):
            yield Clue(text[at : at + width], is_input, True)
    slots = _runs(text, own) if total < len(text) else []
    for slot in slots if len(slots) <= _MAX_SLOTS else ():
        telling = len(slot) >= 3 or len("".join(slot)) >= 12
        strong = _is_rare(slot) or (is_input and telling and 3 * len(slot) >= total)
        yield Clue(slot, is_input, strong)
    numeric = [not word.isalpha() for word in text]
    for number in _runs(text, numeric):
        if _digits(number) >= 5:  # an id, a date or an amount
            yield Clue(number, is_input, True)
    for run in _runs(text, [a and not b for a, b in zip(own, numeric, strict=True)]):
        if is_input and len(run) >= max(3, _MOST * total):  # the same input, with another number
            yield Clue(run, True, True)


def _triples(text: Words) -> list[Words]:
    padded = ("", "", *text, "", "")  # so that a one-word opening or ending can be shared
    return list(zip(padded, padded[1:], padded[2:], strict=False))


def _runs(text: Words, chosen: list[bool]) -> list[Words]:
    groups = groupby(zip(text, chosen, strict=True), key=lambda pair: pair[1])
    return [tuple(word for word, _ in group) for is_chosen, group in groups if is_chosen]


def _digits(phrase: Words) -> int:
    return sum(map(str.isdigit, "".join(phrase)))


def _is_rare(phrase: Words) -> bool:
    """Too particular to turn up in a general rule by chance."""
    return (_digits(phrase) >= 3 and len("".join(phrase)) >= 4) or max(map(len, phrase)) >= 14


def _answer(phrase: Words, whole: bool) -> Clue:
    """A check for a part of the answer often names a convention, such as BREAKING CHANGE."""
    return Clue(phrase, False, len(phrase) >= (3 if whole else 5) or _is_rare(phrase))


def _assertion_literals(source: str) -> Iterator[tuple[str, bool]]:
    """Each value that the code expects, and whether it expects just that or only looks for it."""
    try:
        pending: list[tuple[ast.AST, bool]] = [(parse_python(source), True)]
    except Problem:
        return
    while pending:
        node, whole = pending.pop()
        match node:
            case ast.Constant(value=str() | int() | float() as value) if not isinstance(
                value, bool
            ):
                yield str(value), whole
            case ast.Assert(test=part) | ast.Subscript(value=part):
                pending.append((part, whole))
            case ast.Dict(values=values):
                pending += [(value, whole) for value in values]
            case ast.Raise() | ast.Expr(value=ast.Constant()) | ast.Compare(ops=[ast.NotIn()]):
                pass
            case ast.Call(func=ast.Name(id="open" | "Path")):
                pass
            case ast.Compare(ops=[ast.In()]):
                pending += [(child, False) for child in ast.iter_child_nodes(node)]
            case ast.Call(func=ast.Attribute() as method, args=arguments):
                pending += [(method, whole), *((argument, False) for argument in arguments)]
            case _:
                pending += [(child, whole) for child in ast.iter_child_nodes(node)]
