"""Refuse an assertion that could never fail, before a trial is spent on it."""

import ast
import warnings
from collections.abc import Iterator

from caliper_opt.suite.problems import Problem

_EXITS = {"exit", "_exit", "quit", "check_call", "check_output"}
# Called as a statement, these return an answer or print it; they do not raise on a wrong one.
_IDLE = {
    *("print", "pprint", "len", "all", "any", "bool", "str", "isinstance", "insert", "append"),
    *("exists", "isfile", "isdir", "is_file", "is_dir", "search", "match", "fullmatch", "findall"),
    *("startswith", "endswith", "strip", "lower", "count", "find", "get", "isdigit", "isclose"),
    *("system", "call", "chdir"),
}


def names_a_file(text: str) -> bool:
    """One line that ends in `.py` is a path, unless it is code that asserts something."""
    text = text.strip()
    if "\n" in text or not text.endswith(".py"):
        return False
    try:
        check_assertion(text)
    except Problem:
        return not text.startswith("assert ")
    return False


def parse_python(source: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(source, "<assert>", "exec", dont_inherit=True)  # finds more than parse does
            return ast.parse(source)
    except SyntaxError as error:
        raise Problem(f"its line {error.lineno or 1} is not Python: {error.msg}.") from None
    except (ValueError, RecursionError, MemoryError):
        raise Problem("Python cannot compile it. Simplify it.") from None


def check_assertion(source: str) -> None:
    tree = parse_python(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Compare | ast.UnaryOp):
            raise Problem(f"its line {node.lineno} asserts nothing. Put `assert` in front of it.")
        if isinstance(node, ast.Assert) and isinstance(node.test, ast.Tuple) and node.test.elts:
            raise Problem(
                f"its line {node.lineno} asserts a tuple, which is always true. "
                "Write `assert condition, message` without the parentheses."
            )
    if not any(map(_can_fail, _reachable(tree))):
        raise Problem(
            "it asserts nothing. Add a line such as `assert condition`, outside any function "
            "or in one that is called."
        )


def _reachable(tree: ast.Module) -> Iterator[ast.AST]:
    """Every node but those of top-level functions that nothing names."""
    idle = {
        node.name: node
        for node in tree.body
        if isinstance(node, ast.FunctionDef) and not node.decorator_list
    }
    pending = [node for node in tree.body if getattr(node, "name", "") not in idle]
    while pending:
        for node in ast.walk(pending.pop()):
            if isinstance(node, ast.Name) and node.id in idle:
                pending.append(idle.pop(node.id))
            yield node


def _can_fail(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        return called_name(node) in _EXITS or any(word.arg == "check" for word in node.keywords)
    if isinstance(node, ast.Expr):  # such as `json.loads(answer)`
        return isinstance(node.value, ast.Call) and called_name(node.value) not in _IDLE
    return isinstance(node, ast.Assert | ast.Raise)


def called_name(call: ast.Call) -> str:
    return str(getattr(call.func, "attr", None) or getattr(call.func, "id", ""))
