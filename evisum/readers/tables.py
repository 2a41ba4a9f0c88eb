"""Streams the rows of CSV and TSV."""

import csv
import io
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from evisum.documents import Document
from evisum.readers.columns import HEADER_ROWS, find_header, select_columns, select_header
from evisum.readers.lines import decode_lines, has_escaped_bytes, read_lines
from evisum.readers.source import MAX_TEXT_BYTES
from evisum_core.errors import InputError

_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\x1f"  # A single column does not show which character its writer would have quoted.
_UNDECODABLE = "the row is binary, or its encoding is damaged or unknown"

type _Record = tuple[list[str] | csv.Error, list[str]]  # The cells or their error, and the source lines.


def read_csv(
    file: io.BufferedReader, column: str | None, label: str, is_tsv: bool = False
) -> Iterator[Document | InputError]:
    """Yields a document or an error for each row. Rows are numbered as in a spreadsheet, where the header counts.

    `is_tsv` tells the dialect of a table with a single column. In any other table, the delimiter tells it.
    """
    csv.field_size_limit(MAX_TEXT_BYTES)
    lines = decode_lines(read_lines(file, label), label)
    head = list(islice(lines, HEADER_ROWS))
    try:
        header_index, delimiter = _detect_layout(head, column)
        lines = chain(head[header_index:], lines)
        titles, header_lines = next(_parse_csv(lines, delimiter))
        if isinstance(titles, csv.Error):
            raise InputError(f"a quote in the header is unclosed, or is not doubled inside its cell ({titles})")
        columns = select_columns(titles, column)
    except (InputError, csv.Error) as error:
        raise InputError(f"{label}: {error}") from error
    width = max(index for index, title in enumerate(titles, 1) if title.strip())
    if (delimiter == "\t" or (is_tsv and delimiter == _NO_DELIMITER)) and not header_lines[0].startswith('"'):
        records = _parse_tsv(lines, delimiter, width)
    else:
        records = _parse_csv(lines, delimiter)
    can_overflow = delimiter in ",;" and columns.document_index + 1 < width and f"{delimiter} " not in header_lines[0]
    is_empty, last_line = True, header_index + len(header_lines)
    for row_number, (cells, source_lines) in enumerate(records, header_index + 2):
        last_line += len(source_lines)
        if cells == titles or (isinstance(cells, list) and not any(map(str.strip, cells))):
            continue  # Concatenated files repeat their header.
        is_empty = False
        try:
            values = _validate_cells(cells, width)
            if can_overflow:
                _reject_split_text(values, columns.document_index, delimiter, source_lines[-1])
            document = columns.build_document(values, row_number)
            if isinstance(document.id, str) and has_escaped_bytes(document.id):
                raise InputError(_UNDECODABLE)
            yield document
        except InputError as error:
            location = _format_location(last_line - len(source_lines) + 1, last_line, row_number)
            cause = _UNDECODABLE if any(map(has_escaped_bytes, source_lines)) else error
            yield InputError(f"{label}, {location}: {cause}")
    if is_empty:
        raise InputError(f"{label} has no rows below its header")


def _detect_layout(head: Sequence[str], column: str | None) -> tuple[int, str]:
    """Returns the index of the header among the `head` lines, and the delimiter."""
    lines = [line if line.strip(_DELIMITERS + ' "\r\n') else "" for line in head]
    tables = {delimiter: [_split_line(line, delimiter) for line in lines] for delimiter in _DELIMITERS}
    headers = [find_header(table, column) for table in tables.values()]
    header = select_header(headers)
    delimiter = _DELIMITERS[headers.index(header)]
    return header.row_index, delimiter if len(tables[delimiter][header.row_index]) > 1 else _NO_DELIMITER


def _split_line(line: str, delimiter: str) -> list[str]:
    """Keeps the spaces after delimiters, which tell prose from a header, unless they precede a quote."""
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=' "' in line))


def _parse_csv(lines: Iterator[str], delimiter: str, skips_broken_cells: bool = True) -> Iterator[_Record]:
    """Takes from `lines` only those of the records that it has yielded."""
    source_lines: list[str] = []

    def record_lines() -> Iterator[str]:
        for line in lines:
            source_lines.append(line)
            yield line

    reader = csv.reader(record_lines(), delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        try:
            for cells in reader:
                yield cells, source_lines
                source_lines = []
            return
        except csv.Error as error:
            quote_count = sum(line.count('"') for line in source_lines)
            while skips_broken_cells and quote_count % 2 and (line := next(lines, "")):  # They would pass for rows.
                source_lines.append(line)
                quote_count += line.count('"')
            yield error, source_lines
            source_lines = []


def _parse_tsv(lines: Iterator[str], delimiter: str, width: int) -> Iterator[_Record]:
    """A quotation mark is text, unless the record is quoted as a spreadsheet would have to quote it."""
    pending_lines: list[str] = []

    def get_next_line() -> str:
        return pending_lines.pop() if pending_lines else next(lines, "")

    has_literal_quotes, records = False, _parse_csv(iter(get_next_line, ""), delimiter, skips_broken_cells=False)
    while record := next(records, None):
        cells, source_lines = record
        if len(source_lines) == 1:
            line = source_lines[0]
            has_literal_quotes |= isinstance(cells, csv.Error)
            is_literal = isinstance(cells, csv.Error) or _has_needless_quotes(cells, line, has_literal_quotes)
            yield _split_literal(line, delimiter) if is_literal else record
        elif _are_rows(source_lines, width, is_valid_csv=isinstance(cells, list)):
            has_literal_quotes = True
            pending_lines.append(source_lines.pop())  # The last line may open a cell of its own.
            records = _parse_csv(iter(get_next_line, ""), delimiter, skips_broken_cells=False)
            yield from (_split_literal(line, delimiter) for line in source_lines)
        else:
            yield record


def _split_literal(line: str, delimiter: str) -> _Record:
    return [cell.lstrip(" ") for cell in line.rstrip("\r\n").split(delimiter)], [line]


def _has_needless_quotes(cells: list[str], line: str, has_literal_quotes: bool) -> bool:
    if '"' not in line or '""' in line:
        return False
    text = "".join(cells)
    return has_literal_quotes or not ("," in text or ";" in text or "\t" in text)


def _are_rows(lines: Sequence[str], width: int, is_valid_csv: bool) -> bool:
    """Tells whether the `lines` after an opening quote are rows of `width` cells, rather than the lines of a cell."""
    lines = [line for line in lines if line.strip()]
    if not is_valid_csv:
        return width == 1 or all("\t" in line for line in lines)
    is_indented = all(line.startswith("\t") for line in lines[1:])
    return width > 1 and not is_indented and all(line.count("\t") >= width - 1 for line in lines)


def _validate_cells(cells: list[str] | csv.Error, width: int) -> list[str]:
    """Returns at least `width` cells."""
    if isinstance(cells, csv.Error):
        raise InputError(f"a quote is unclosed, or is not doubled inside its cell ({cells})")
    if len(cells) == width:
        return cells
    if extra_cell := next(filter(str.strip, cells[width:]), None):
        raise InputError(
            f"{len(cells)} cells under a header of {width}, with the extra field {extra_cell[:40]!r}; "
            "a text that holds the delimiter needs quotes, and a column needs a title"
        )
    return cells + [""] * (width - len(cells))


def _reject_split_text(cells: Sequence[str], index: int, delimiter: str, line: str) -> None:
    """Raises if the unquoted text at `index` continues in the next column, where an empty last cell hides the shift."""
    text, next_cell = cells[index], cells[index + 1]
    if text[-1:].isalnum() and next_cell and f"{text[-20:]}{delimiter} {next_cell}" in line:
        raise InputError(
            f"the document runs on into the field {next_cell[:40]!r}; a text that holds the delimiter needs quotes"
        )


def _format_location(first_line: int, last_line: int, row_number: int) -> str:
    lines = f"line {first_line}" if first_line == last_line else f"lines {first_line} to {last_line}"
    return lines if row_number == first_line else f"{lines} (row {row_number})"
