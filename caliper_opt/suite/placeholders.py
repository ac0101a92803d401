"""`{{column}}` in plain text, and the marks that stand for it while code is analysed."""

import re
from collections.abc import Callable, Collection, Mapping

from caliper_opt.suite.problems import Problem, suggest

Row = Mapping[str, str]
Filler = Callable[[Row], str]

PLACEHOLDER = re.compile(r"(\\?)\{\{([^{}\n]{1,100})\}\}")
MARK = re.compile(r"_case_(\d+)_")


def substitute(template: str, columns: Collection[str], value: Callable[[str], str]) -> str:
    r"""Replace each placeholder in one pass, so that braces in a value stay as they are.

    `\{{name}}` gives `{{name}}`. Braces around anything but a name are ordinary text.
    """

    def replace(found: re.Match[str]) -> str:
        name = found[2].strip()
        if name not in columns and not re.fullmatch(r"\w[\w-]*", name):
            return found[0]
        if found[1]:
            return found[0][1:]
        if name not in columns:
            raise Problem(
                f"the cases have no column `{name}`. {suggest(name, columns, 'columns')} "
                f"For the braces themselves, write `\\{found[0]}`."
            )
        return value(name)

    return PLACEHOLDER.sub(replace, template)


def fill_text(template: str, row: Row) -> str:
    return substitute(template, row, row.__getitem__)


def mark(template: str, columns: tuple[str, ...]) -> str:
    """Put a name that both Python and the shell accept in place of each placeholder."""
    if found := MARK.search(template):
        raise Problem(f"the name `{found[0]}` is reserved in a task with cases. Rename it.")
    return substitute(template, columns, lambda name: f"_case_{columns.index(name)}_")


def unmark(text: str, columns: tuple[str, ...], row: Row) -> str:
    return MARK.sub(lambda found: row[columns[int(found[1])]], text)
