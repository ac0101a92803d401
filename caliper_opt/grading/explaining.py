"""Rewriting `assert` statements to note their operands, and saying why one failed.

An explanation holds values and operators, never the source: the proposer reads it.
"""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass
from types import CodeType

_AGENT_VARIABLES = frozenset({"answer", "transcript", "steps"})
_OPERATORS = {
    **{ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="},
    **{ast.Is: "is", ast.IsNot: "is not", ast.In: "in", ast.NotIn: "not in"},
}
_ADDRESS = re.compile(r" at 0x[0-9a-f]+")


@dataclass(frozen=True)
class Program:
    code: CodeType
    statements: tuple[ast.Assert, ...]  # as rewritten
    from_answer: frozenset[str]  # variables whose values come from the agent's reply

    def explain(self, statement: int, values: Mapping[int, str]) -> str:
        test = self.statements[statement].test
        assert isinstance(test, ast.BoolOp)
        return _ADDRESS.sub("", _Explainer(values, self.from_answer).why(test.values[1], False))


def rewrite(source: str, filename: str) -> Program:
    tree = ast.parse(source, filename)
    from_answer = _derived(tree)
    statements = tuple(node for node in ast.walk(tree) if isinstance(node, ast.Assert))
    for number, node in enumerate(statements):
        begin = _call("__begin__", ast.Constant(number))
        node.test = ast.BoolOp(ast.And(), [begin, _Noter(number).note_parts(node.test)])
        node.msg = _call("__failed__", ast.Constant(number), *([node.msg] if node.msg else []))
    code = compile(ast.fix_missing_locations(tree), filename, "exec", dont_inherit=True, optimize=0)
    return Program(code, statements, from_answer)


class _Noter:
    """Wraps the parts of one test in calls that note their values."""

    def __init__(self, statement: int) -> None:
        self._statement = statement
        self._count = 0

    def note_parts(self, test: ast.expr) -> ast.expr:
        match test:
            case ast.BoolOp():
                test.values = [self.note_parts(value) for value in test.values]
            case ast.UnaryOp(op=ast.Not()):
                test.operand = self.note_parts(test.operand)
            case ast.Compare():
                test.left = self._note(test.left)
                test.comparators = [self._note(value) for value in test.comparators]
            case ast.Call(func=ast.Name("all" | "any"), args=[ast.GeneratorExp() as each]):
                each.elt = self.note_parts(each.elt)
            case ast.Call(func=ast.Name() | ast.Attribute() as function):
                if isinstance(function, ast.Attribute):
                    function.value = self._note(function.value)
                test.args = [self._note(argument) for argument in test.args]
            case _:
                return self._note(test)
        return test

    def _note(self, value: ast.expr) -> ast.expr:
        if isinstance(value, ast.Starred):
            return value
        self._count += 1
        numbers = ast.Constant(self._statement), ast.Constant(self._count)
        return ast.copy_location(_call("__operand__", *numbers, value), value)


class _Explainer:
    def __init__(self, values: Mapping[int, str], from_answer: frozenset[str]) -> None:
        self._values = values
        self._from_answer = from_answer

    def why(self, test: ast.expr, outcome: bool) -> str:
        """Why the test had this outcome; empty if it was not reached."""
        verdict = "is true" if outcome else "is false"
        if _number(test) is not None:
            return f"{self._value(test)} {verdict}" if self._value(test) else ""
        match test:
            case ast.BoolOp(op=operator, values=parts):
                reasons = [reason for part in parts if (reason := self.why(part, outcome))]
                last_decides = isinstance(operator, ast.Or) == outcome
                return "; ".join(reasons[-1:] if last_decides else reasons)
            case ast.UnaryOp(operand=operand):
                return self.why(operand, not outcome)
            case ast.Compare():
                return self._comparison(test, verdict)
            case ast.Call(func=ast.Name("all" | "any"), args=[ast.GeneratorExp(elt=each)]):
                return self.why(each, outcome) or "there was nothing to test"
        assert isinstance(test, ast.Call)
        return self._call(test, verdict)

    def _comparison(self, test: ast.Compare, verdict: str) -> str:
        pairs = zip([test.left, *test.comparators], test.ops, test.comparators, strict=False)
        reached = [pair for pair in pairs if self._value(pair[2])]
        if not reached:
            return ""
        left, operator, right = reached[-1]
        text = f"{self._value(left)} {_OPERATORS[type(operator)]} {self._value(right)} {verdict}"
        sides = [name for name, side in (("left", left), ("right", right)) if self._is_answer(side)]
        return f"{text} (the {sides[0]} side is from the answer)" if len(sides) == 1 else text

    def _call(self, test: ast.Call, verdict: str) -> str:
        arguments = [self._value(argument) for argument in test.args]
        function = test.func
        owner = self._value(function.value) if isinstance(function, ast.Attribute) else ""
        if not owner and not any(arguments):
            return ""
        name = f"{owner}.{function.attr}" if isinstance(function, ast.Attribute) else ""
        name = function.id if isinstance(function, ast.Name) else name
        return f"{name.replace('posixpath', 'os.path', 1)}({', '.join(arguments)}) {verdict}"

    def _value(self, node: ast.expr) -> str:
        return self._values.get(_number(node) or 0, "")

    def _is_answer(self, node: ast.expr) -> bool:
        return bool(_names(node) & self._from_answer)


def _call(name: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(name, ast.Load()), list(arguments), [])


def _number(node: ast.expr) -> int | None:
    match node:
        case ast.Call(func=ast.Name("__operand__"), args=[_, ast.Constant(int(number)), _]):
            return number
    return None


def _names(node: ast.AST) -> set[str]:
    return {name.id for name in ast.walk(node) if isinstance(name, ast.Name)}


def without_answer(source: str) -> str:
    """The assertion less each statement that needs the agent's reply; empty if no check is left."""
    tree = ast.parse(source)
    from_answer = _derived(tree)
    for node in ast.walk(tree):
        for block in (getattr(node, name, None) for name in ("body", "orelse", "finalbody")):
            if isinstance(block, list):
                block[:] = [ast.Pass() if _needs(each) & from_answer else each for each in block]
    has_check = any(isinstance(node, ast.Assert | ast.Raise) for node in ast.walk(tree))
    return ast.unparse(tree) if has_check else ""


def _needs(statement: ast.stmt) -> set[str]:
    """The names in a statement, but for those in the statements that it holds."""
    parts = ast.iter_child_nodes(statement)
    return {name for part in parts if not isinstance(part, ast.stmt) for name in _names(part)}


def _derived(tree: ast.Module) -> frozenset[str]:
    """The agent's variables, and those assigned from them, however indirectly."""
    flows: list[tuple[set[str], set[str]]] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign):
            flows += [(_names(node.value), _names(target)) for target in node.targets]
        elif isinstance(node, ast.AnnAssign | ast.AugAssign | ast.NamedExpr) and node.value:
            flows.append((_names(node.value), _names(node.target)))
        elif isinstance(node, ast.For | ast.comprehension):
            flows.append((_names(node.iter), _names(node.target)))
    names = set(_AGENT_VARIABLES)
    while new := {name for used, given in flows if used & names for name in given} - names:
        names |= new
    return frozenset(names)
