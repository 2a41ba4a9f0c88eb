"""Streams the rows of a Parquet file."""

from collections.abc import Iterator
from typing import IO, Any

import arro3.io

from evisum.documents import Document
from evisum.readers.columns import Columns, select_columns
from evisum_core.errors import InputError

_BATCH_ROWS = 256


def read_parquet(file: IO[bytes], column: str | None, label: str) -> Iterator[Document | InputError]:
    """Yields a document or an error for each row of the seekable `file`. Rows are numbered from 1."""
    row_number = 0
    for row_number, (content, *ids) in enumerate(_read_rows(file, column, label), 1):
        try:
            # A date or a decimal has no form in JSON.
            ids = [id_ if isinstance(id_, int | float | None) else _decode_value(id_, str(id_)) for id_ in ids]
            values = [_decode_value(content, content), *ids]
            yield Columns(0, range(1, len(values))).build_document(values, row_number)
        except InputError as error:
            yield InputError(f"{label}, row {row_number}: {error}")
    if not row_number:
        raise InputError(f"{label} has no rows")


def _read_rows(file: IO[bytes], column: str | None, label: str) -> Iterator[tuple[Any, ...]]:
    """Yields the document and the ids of each row."""
    try:
        reader = arro3.io.read_parquet(file, batch_size=_BATCH_ROWS)
        document_index, id_indices = select_columns(reader.schema.names, column)
        for batch in reader:
            yield from zip(*(batch.column(index).to_pylist() for index in (document_index, *id_indices)), strict=True)
    except InputError as error:
        raise InputError(f"{label}: {error}") from error
    except (GeneratorExit, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # arro3 raises a bare Exception, and a Rust panic is not even that.
        raise InputError(f"{label} is damaged, encrypted or not Parquet: {str(error)[:100]!r}") from error


def _decode_value(value: Any, default: Any) -> Any:
    """Returns `value` decoded if it is bytes, as which some writers store strings, and otherwise `default`."""
    try:
        return value.decode() if isinstance(value, bytes) else default
    except UnicodeDecodeError as error:
        raise InputError("a binary value is not UTF-8") from error
