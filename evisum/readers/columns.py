"""Finds the header row of a table, and the columns of its documents and ids."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from evisum.documents import Document, document_of
from evisum_core.errors import InputError
from evisum_core.text import collapse_spaces

USUAL_COLUMNS = ("document", "article", "text")
HEADER_ROWS = 20  # A title and notes may precede the header.
# At most 60 characters that are not a number, a date or a sentence, and hold no year.
_COLUMN_TITLE = re.compile(r"(?=.{1,60}\Z)(?!.*\d{4})(?:#|.*[^\W\d].*)(?<![.!:])|\w{1,4}\.", re.DOTALL)


class Columns(NamedTuple):
    document_index: int
    id_indices: Sequence[int]

    def build_document(self, values: Sequence[Any], default_id: int | str) -> Document:
        """The id is the first nonempty one in `values`, or else `default_id`."""
        id_ = default_id
        for index in self.id_indices:
            if values[index] not in (None, ""):
                id_ = values[index]
                break
        content = values[self.document_index]
        return document_of(id_, "" if content is None else content, "the document")


class Header(NamedTuple):
    row_index: int
    has_column: bool
    rank: tuple[bool, int]  # Whether it has an id column, and its number of titles.
    is_distinct: bool  # Whether its cells cannot be a title line or data.


def select_columns(titles: Sequence[str], column: str | None) -> Columns:
    """Returns the indices in `titles` of `column` (by default one of `USUAL_COLUMNS`) and of the ids."""
    names = USUAL_COLUMNS if column is None else [column]
    indices = [titles.index(column)] if column and titles.count(column) == 1 else _find_titles(titles, names)
    if len(indices) > 1:
        matches = _format_titles([titles[index] for index in indices])
        raise InputError(f"several columns could hold the text ({matches}); use --column")
    if not indices:
        expected = " or ".join(map(repr, names))
        raise InputError(f"no column {expected} among {_format_titles(titles)}; name one with --column")
    return Columns(indices[0], _find_titles(titles, ["id"]))


def find_header(rows: Sequence[Sequence[str]], column: str | None) -> Header:
    """Returns the header among the first `rows` of a table, or else the first nonempty row.

    It is the first row that names the column, unless a later one is distinctly a better header, since a title line
    may begin with "Document". Below a header that lacks the column, a cell that says "article" is data.
    """
    names = USUAL_COLUMNS if column is None else [column]
    headers: list[Header] = []
    widths, title_widths = [0], [0]  # Of the preceding rows with several cells, and of those that hold only titles.
    for row_index, cells in enumerate(rows):
        if not (titles := [cell.strip() for cell in cells if cell.strip()]):
            continue
        has_id = bool(_find_titles(titles, ["id"]))
        has_only_titles = all(map(_COLUMN_TITLE.fullmatch, titles))
        is_prose = any(cell.startswith(" ") for cell in cells[1:]) and not has_id
        is_distinct = has_only_titles and not is_prose and (has_id or len(titles) > max(title_widths))
        is_distinct &= len(titles) > 1
        has_column = bool(_find_titles(titles, names)) and (is_distinct or len(cells) > max(widths))
        headers.append(Header(row_index, has_column, (has_id, len(titles)), is_distinct))
        if any(map(str.strip, cells[1:])):
            widths.append(len(cells))
            title_widths.append(len(titles) * (has_only_titles and not is_prose))
    return select_header(headers)


def select_header(headers: Sequence[Header]) -> Header:
    if not headers:
        raise InputError("the table is empty")
    best, *others = sorted(headers, key=lambda header: (not header.has_column, header.row_index, -header.rank[1]))
    for header in others:
        is_better = header.rank > best.rank or (header.rank == best.rank and not best.is_distinct)
        if header.has_column and header.is_distinct and is_better:
            best = header
    return best


def _find_titles(titles: Sequence[str], names: Sequence[str]) -> list[int]:
    folded_names = {collapse_spaces(name).casefold() for name in names}
    return [index for index, title in enumerate(titles) if collapse_spaces(title).casefold() in folded_names]


def _format_titles(titles: Sequence[str]) -> str:
    return ", ".join(repr(title[:40]) for title in titles[:20]) + ", ..." * (len(titles) > 20) or "none"
