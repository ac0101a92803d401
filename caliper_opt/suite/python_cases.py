"""Fill placeholders in Python, so that a value is always a string and never code."""

import ast
from collections.abc import Iterator
from itertools import accumulate

from caliper_opt.suite.assertions import called_name, check_assertion, parse_python
from caliper_opt.suite.placeholders import MARK, Filler, Row, mark, unmark
from caliper_opt.suite.problems import Problem

_NUMERIC = {"int", "float", "len", "sum", "abs", "round", "count"}


def python_filler(template: str, columns: tuple[str, ...]) -> Filler:
    """Only the literals that hold a placeholder are written anew, so lines keep their numbers."""
    marked = mark(template, columns)
    tree = parse_python(marked)
    _refuse_numeric_comparisons(tree, columns)
    data = marked.encode()  # the parser's columns count bytes
    starts = [0, *accumulate(map(len, data.splitlines(keepends=True)))]
    holes = sorted(_holes(tree), key=lambda node: (node.lineno, node.col_offset))
    between, end = [], 0
    for node in holes:
        between.append(data[end : starts[node.lineno - 1] + node.col_offset].decode())
        end = starts[(node.end_lineno or 0) - 1] + (node.end_col_offset or 0)
    # A mark that is left is in a comment, or else where the braces will not compile.
    braces = {column: f"{{{{{column}}}}}" for column in columns}
    first, *rest = (unmark(text, columns, braces) for text in (*between, data[end:].decode()))

    def fill(row: Row) -> str:
        pairs = zip(holes, rest, strict=True)
        return first + "".join(_write(node, columns, row) + text for node, text in pairs)

    check_assertion(fill(dict.fromkeys(columns, "value")))
    return fill


def _holes(tree: ast.AST) -> Iterator[ast.expr]:
    for node in ast.iter_child_nodes(tree):
        if not isinstance(node, ast.Name | ast.Constant | ast.JoinedStr):
            yield from _holes(node)
        elif _is_mark(node) if isinstance(node, ast.Name) else MARK.search(ast.dump(node)):
            yield node


def _is_mark(node: ast.AST) -> bool:
    return isinstance(node, ast.Name) and bool(MARK.fullmatch(node.id))


def _write(node: ast.expr, columns: tuple[str, ...], row: Row) -> str:
    if isinstance(node, ast.JoinedStr):
        literal = " ".join(_write_part(part, columns, row) for part in node.values)
    else:
        literal = _write_part(node, columns, row)
    lines = "\n" * ((node.end_lineno or 0) - node.lineno)
    return f"({literal}{lines})" if lines else literal


def _write_part(node: ast.expr, columns: tuple[str, ...], row: Row) -> str:
    match node:
        case ast.Name(id=text) | ast.Constant(value=str(text)):
            return repr(unmark(text, columns, row))
        case ast.Constant(value=bytes(data)):
            text = unmark(data.decode(errors="surrogateescape"), columns, row)
            return repr(text.encode(errors="surrogateescape"))
    field = ast.unparse(ast.JoinedStr([node]))
    if MARK.search(field):
        raise Problem(
            "a placeholder cannot stand inside an f-string's own braces. "
            "Assign it to a variable first."
        )
    return field


def _refuse_numeric_comparisons(tree: ast.AST, columns: tuple[str, ...]) -> None:
    """`len(x) == {{n}}` compares a number with text, and would fail every trial."""
    for node in ast.walk(tree):
        if not isinstance(node, ast.Compare) or isinstance(node.ops[0], ast.In | ast.NotIn):
            continue
        sides = [node.left, *node.comparators]
        marks = [ast.unparse(side) for side in sides if _is_mark(side)]
        if marks and any(isinstance(s, ast.Call) and called_name(s) in _NUMERIC for s in sides):
            name = unmark(marks[0], columns, {column: column for column in columns})
            raise Problem(
                f"its line {node.lineno} compares a number with `{name}`, which is text. "
                f"Write `float({{{{{name}}}}})`."
            )
