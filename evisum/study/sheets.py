"""CSV sheets that survive a spreadsheet."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from evisum.readers import read_text
from evisum_core.errors import InputError
from evisum_core.tables import printable
from evisum_core.text import collapse_spaces

ITEM = "item"  # The column of codes by which rows are found again.
_CELL_LENGTH = 16_000  # Excel's cells hold 32,767 UTF-16 units.
# Where a cell could start, also for a spreadsheet that expects another delimiter; and what starts a formula there.
_CELL_START, _FORMULA = r"(^\s*|[;,])", r'(?="*[=+\-@＝＋－＠])'


class Line(NamedTuple):
    place: str  # for messages
    cells: dict[str, str]  # by their columns' titles, in lower case


def write_sheet(path: Path, rows: Sequence[Mapping[str, str]], delimiter: str) -> None:
    """A text that is too long for one cell goes on in further columns."""
    table: list[list[str]] = [[] for _ in range(len(rows) + 1)]
    for title in rows[0]:
        texts = [printable(collapse_spaces(row[title])) for row in rows]
        for start in range(0, max(*map(len, texts), 1), _CELL_LENGTH):
            column = [f"{title}, continued" if start else title, *(x[start : start + _CELL_LENGTH] for x in texts)]
            for cells, text in zip(table, column, strict=True):
                cells.append(re.sub(_CELL_START + _FORMULA, r"\1'", text))
    with path.open("x", encoding="utf-8-sig", newline="") as file:  # Without the mark, Excel assumes a code page.
        csv.writer(file, delimiter=delimiter, quoting=csv.QUOTE_ALL).writerows(table)


def read_sheet(path: Path, columns: Sequence[str]) -> list[Line]:
    """The rows below the header that are not blank. Rows and columns may have been moved, and others added."""
    text = read_text(str(path))
    for delimiter in ",;\t":
        try:
            table = list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter))
        except csv.Error:  # One cell has swallowed the rest, under the wrong delimiter.
            continue
        for top, cells in enumerate(table):
            header = [collapse_spaces(cell).lower() for cell in cells]
            if ITEM in header and len(header) > 1:
                return _lines(path, header, list(enumerate(table, 1))[top + 1 :], columns)
    raise InputError(f'{path} has no column "{ITEM}" in a table split by commas, semicolons or tabs')


def _lines(path: Path, header: list[str], rows: Sequence[tuple[int, list[str]]], columns: Sequence[str]) -> list[Line]:
    for title in (ITEM, *columns):
        if header.count(title) != 1:
            raise InputError(f'{path} needs one column "{title}", and has {header.count(title)}')
    lines = []
    for number, row in rows:
        cells = dict(zip(header, map(_restored, row), strict=False))
        if any(row[len(header) :]):
            raise InputError(f"{path}, row {number} has more cells than the header")
        if any(wanted := {title: cells.get(title, "") for title in (ITEM, *columns)}.values()):
            lines.append(Line(f"{path}, row {number}", dict(zip((ITEM, *columns), wanted, strict=True))))
    return lines


def _restored(cell: str) -> str:
    return re.sub(f"{_CELL_START}'{_FORMULA}", r"\1", collapse_spaces(cell))
