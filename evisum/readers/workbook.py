"""Streams the rows of an Excel workbook."""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any

import openpyxl
from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.cell.rich_text import CellRichText
from openpyxl.worksheet._reader import WorkSheetParser

from evisum.documents import Document
from evisum.readers.columns import HEADER_ROWS, Columns, find_header, select_columns
from evisum.readers.inline import render_subscript, render_superscript
from evisum_core.errors import InputError

MAX_XML_BYTES = 500_000_000  # The shared strings are held in memory.
_ESCAPED_CONTROL = re.compile("_x(00[01][0-9A-F])_")

type _Row = tuple[int, dict[int, ReadOnlyCell]]  # The row number, and the nonempty cells by column index.


def read_workbook(data: bytes, column: str | None, label: str) -> Iterator[Document | InputError]:
    """Yields a document or an error for each row of each visible sheet that has the column.

    A row without an id has its row number, or "Sheet!number" if several sheets are read.
    """
    with _translate_errors(label):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            xml_bytes = sum(item.file_size for item in archive.infolist() if not item.filename.startswith("xl/media/"))
        if xml_bytes > MAX_XML_BYTES:
            raise InputError(f"{label} holds over {MAX_XML_BYTES // 10**6} MB of XML, the limit; save it as CSV")
        workbook = openpyxl.load_workbook(io.BytesIO(data), True, data_only=True, keep_links=False, rich_text=True)
    tables, errors = [], {}
    for sheet in workbook.worksheets:
        rows = _read_rows(sheet, label)
        if sheet.sheet_state == "visible" and (head := list(islice(rows, HEADER_ROWS))):
            cells = [_render_row(row) for _, row in head]
            try:
                index = find_header([[*map(str.strip, row)] for row in cells], column).row_index
                tables.append((sheet.title, select_columns(cells[index], column), chain(head[index + 1 :], rows)))
            except InputError as error:
                errors[sheet.title] = InputError(f"{label}, sheet {sheet.title!r}: {error}")
    if not tables:
        raise next(iter(errors.values()), InputError(f"{label} is empty"))
    notes = [f"The sheet {name!r} was left out: it has no single column of documents." for name in errors]
    is_empty = True
    for name, columns, table_rows in tables:
        for row_number, row in table_rows:
            is_empty = False
            try:
                document = _build_document(row, columns, f"{name}!{row_number}" if len(tables) > 1 else row_number)
                yield document._replace(warnings=notes) if notes else document
                notes = []
            except InputError as error:
                yield InputError(f"{label}, sheet {name!r}, row {row_number}: {error}")
    if is_empty:
        raise InputError(f"{label} has no rows below its header")


@contextmanager
def _translate_errors(label: str) -> Iterator[None]:
    """openpyxl warns of features that it could not save, and raises errors of any type for a damaged file."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{label} is damaged, or is not an XLSX file: {str(error)[:100]!r}") from error


def _read_rows(sheet: Any, label: str) -> Iterator[_Row]:
    """Yields the nonempty rows. `iter_rows` would trust a wrong dimension, and drop the format of inline strings."""
    workbook = sheet.parent
    with _translate_errors(label):
        source, strings = sheet._get_source(), sheet._shared_strings
        formats = workbook._date_formats, workbook._timedelta_formats
        parsed_rows = WorkSheetParser(source, strings, True, workbook.epoch, *formats, rich_text=True).parse()
    while True:
        with _translate_errors(label):
            if not (batch := list(islice(parsed_rows, 64))):
                return
            rows = [(number, _select_cells(sheet, cells)) for number, cells in batch]
        yield from (row for row in rows if row[1])


def _select_cells(sheet: Any, parsed_cells: list[dict[str, Any]]) -> dict[int, ReadOnlyCell]:
    """Returns the cells that are neither empty nor struck as a whole. A run of rich text has a font of its own."""
    cells = (ReadOnlyCell(sheet, **cell) for cell in parsed_cells if cell["value"] is not None)
    return {
        cell.column - 1: cell
        for cell in cells
        if str(cell.value).strip() and (isinstance(cell.value, CellRichText) or not cell.font.strike)
    }


def _render_row(row: dict[int, ReadOnlyCell]) -> list[str]:
    return [_render_cell(row[index]) if index in row else "" for index in range(max(row) + 1)]


def _render_cell(cell: ReadOnlyCell) -> str:
    value = cell.value
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    if isinstance(value, int) and re.fullmatch("0+", cell.number_format):
        return str(value).zfill(len(cell.number_format))
    text = _render_runs(value, cell.font) if isinstance(value, CellRichText) else str(value)
    return _ESCAPED_CONTROL.sub(lambda match: chr(int(match[1], 16)), text)


def _render_runs(runs: CellRichText, cell_font: Any) -> str:
    text = ""
    for run in runs:
        font = getattr(run, "font", cell_font)
        if font.strike:
            continue
        if font.vertAlign == "superscript":
            text += render_superscript(str(run), text)
        else:
            text += render_subscript(str(run)) if font.vertAlign == "subscript" else str(run)
    return text


def _build_document(row: dict[int, ReadOnlyCell], columns: Columns, default_id: int | str) -> Document:
    if (cell := row.get(columns.document_index)) and cell.data_type == "e":
        raise InputError(f"the document is the error value {cell.value!r}")
    indices = (columns.document_index, *columns.id_indices)
    values = [_render_cell(row[index]) if index in row else "" for index in indices]
    return Columns(0, range(1, len(values))).build_document(values, default_id)
