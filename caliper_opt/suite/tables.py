"""Read a table of cases, as people and spreadsheets save it."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path

from caliper_opt.suite import limits
from caliper_opt.suite.paths import read_text
from caliper_opt.suite.problems import Problem

_HEADER_WITHIN = 20  # rows, since a title or a note may stand above it
_RULE = re.compile(r"[-\u2013\u2014:=]*")
_UNIT = re.compile(r"[(\[][^\d,\"']{1,12}[)\]]")


def read_table(path: Path, wanted: Collection[str]) -> list[dict[str, str]]:
    """The rows, as text. `wanted` are the columns that the task uses; they identify the header."""
    csv.field_size_limit(limits.FILE_BYTES)
    text = read_text(path)
    spelling = {name.casefold(): name for name in ("holdout", *wanted)}
    delimiter, skip = _find_header(text, {name.casefold() for name in wanted})
    rows = islice(_rows(text, delimiter, path), skip, None)
    line, names = next(rows, (1, []))
    header = [spelling.get(name.strip().casefold(), name.strip()) for name in names]
    if twice := [name for name in spelling.values() if header.count(name) > 1]:
        raise Problem(f"{path}:{line}: two columns are called `{twice[0]}`. Rename one.")
    table: list[dict[str, str]] = []
    for line, cells in islice(rows, limits.TASKS + 1):
        if not table and _is_second_header(cells, f"{path}:{line}"):
            continue
        if any(cell.strip() for cell in cells[len(header) :]):
            raise Problem(
                f"{path}:{line}: {len(cells)} values for {len(header)} columns. "
                f"Put a value that holds {delimiter!r} in double quotes."
            )
        if short := [name for name in header[len(cells) :] if name in wanted]:
            raise Problem(f"{path}:{line}: the row ends before `{short[0]}`. Fill or remove it.")
        if cells != names:
            padded = [*cells, *[""] * len(header)]
            table.append({name: cell for name, cell in zip(header, padded, strict=False) if name})
    return table


def _is_second_header(cells: list[str], place: str) -> bool:
    """A rule, as in a Markdown table. Units in brackets could be a case, so the user must say."""
    rest = [cell for cell in cells if not _RULE.fullmatch(cell)]
    if len(cells) > 1 and rest and all(map(_UNIT.fullmatch, rest)):
        raise Problem(f"{place}: this looks like a row of units. Remove it, or move the case down.")
    return len(cells) > 1 and not rest


def _find_header(text: str, wanted: set[str]) -> tuple[str, int]:
    """The delimiter and the index of the first row that names the most wanted columns."""
    found = []
    for delimiter in ",;\t|":
        rows = (row for row in csv.reader(io.StringIO(text), delimiter=delimiter) if _filled(row))
        for index, row in enumerate(islice(rows, _HEADER_WITHIN)):
            named = len(wanted & {cell.strip().casefold() for cell in row})
            found.append((named, -index, len(row), delimiter == ",", delimiter))
    _, before, _, _, delimiter = max(found, default=(0, 0, 0, True, ","))
    return delimiter, -before


def _rows(text: str, delimiter: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, with its line."""
    line, lines = 1, io.StringIO(text).readlines()
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            if _filled(cells):
                typed = "".join(lines[line - 1 : reader.line_num])
                yield line, [_trim(cell, typed) for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        raise Problem(f'{path}:{line}: {error}. Inside quotes, write a quote as "".') from None


def _trim(cell: str, typed: str) -> str:
    """A stray space in an expected answer would fail every trial. One in quotes is meant."""
    return cell if '"{}"'.format(cell.replace('"', '""')) in typed else cell.strip()


def _filled(cells: list[str]) -> bool:
    return any(cell.strip() for cell in cells)
