"""Streams the rows of JSON Lines and of JSON arrays."""

import io
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from evisum.documents import Document, document_of
from evisum.readers.columns import select_columns
from evisum.readers.lines import has_escaped_bytes, open_text, read_lines
from evisum.readers.source import MAX_TEXT_BYTES
from evisum_core.data import rows
from evisum_core.errors import InputError

_CHUNK_CHARACTERS = 1 << 16
_WHITESPACE = re.compile(r"[ \t\r\n]*")
_NOT_UTF8 = "not UTF-8, which this format requires"
_select_columns = lru_cache(maxsize=16)(select_columns)


def read_json_lines(file: io.BufferedReader, column: str | None, label: str) -> Iterator[Document | InputError]:
    is_empty = True
    for number, line in enumerate(read_lines(file, label), 1):
        if line.isspace():
            continue
        is_empty = False
        try:
            if has_escaped_bytes(line):
                raise InputError(_NOT_UTF8)
            yield _build_document(rows.parse_object(line), column, number)
        except InputError as error:
            yield InputError(f"{label}, line {number}: {error}")
    if is_empty:
        raise InputError(f"{label} is empty")


def read_json(file: io.BufferedReader, column: str | None, label: str) -> Iterator[Document | InputError]:
    """Yields a document for each item of an array, or for each top-level object. Items are numbered from 1."""
    number = 0
    with open_text(file, label) as text:
        try:
            for number, (value, source) in enumerate(_JsonStream(text).parse_items(), 1):
                try:
                    if has_escaped_bytes(source):
                        raise InputError(_NOT_UTF8)
                    yield _build_document(value, column, number)
                except InputError as error:
                    yield InputError(f"{label}, item {number}: {error}")
        except InputError as error:
            raise InputError(f"{label}, item {number + 1}: {error}; reading stops here") from error
    if not number:
        raise InputError(f"{label} is empty")


def _build_document(value: Any, column: str | None, number: int) -> Document:
    if isinstance(value, dict):
        return _select_columns(tuple(value), column).build_document([*value.values()], number)
    if isinstance(value, list):  # It could hold sentences, or the cells of a row.
        raise InputError("an array, where an object or a string is needed")
    return document_of(number, "" if value is None else value, "the document")


class _JsonStream:
    """Feeds the standard decoder one item at a time, so that memory is bounded by the largest item."""

    def __init__(self, text: io.TextIOWrapper) -> None:
        self._text, self._buffer, self._offset = text, "", 0

    def parse_items(self) -> Iterator[tuple[Any, str]]:
        """Yields each item with its JSON source."""
        while character := self._peek_character():
            if character != "[":
                yield self._parse_value()
                continue
            self._offset += 1
            while self._peek_character() != "]":
                yield self._parse_value()
                if (separator := self._peek_character()) not in (",", "]"):
                    raise InputError("not valid JSON: Expecting ',' or ']'")
                self._offset += separator == ","
            self._offset += 1

    def _peek_character(self) -> str:
        """Skips white space, and returns the next character, or "" at the end."""
        while True:
            if match := _WHITESPACE.match(self._buffer, self._offset):
                self._offset = match.end()
            if self._offset < len(self._buffer) or not self._fill_buffer():
                return self._buffer[self._offset : self._offset + 1]

    def _parse_value(self) -> tuple[Any, str]:
        if len(self._buffer) - self._offset < 64:  # A number must not be cut by the end of the buffer.
            self._fill_buffer()
        while True:
            try:
                value, end = rows.JSON_DECODER.raw_decode(self._buffer, self._offset)
            except (ValueError, RecursionError) as error:
                cause = rows.describe_json_error(error)
                if len(self._buffer) - self._offset >= MAX_TEXT_BYTES:
                    raise InputError(f"over {MAX_TEXT_BYTES // 10**6} MB, or {cause}") from error
                if not self._fill_buffer():
                    raise InputError(cause) from error
            else:
                source, self._offset = self._buffer[self._offset : end], end
                return value, source

    def _fill_buffer(self) -> bool:
        """Doubles the unparsed text, which keeps the retries linear. Returns whether there was more to read."""
        remainder = self._buffer[self._offset :]
        chunk = self._text.read(max(_CHUNK_CHARACTERS, min(len(remainder), MAX_TEXT_BYTES - len(remainder))))
        self._buffer, self._offset = remainder + chunk, 0
        return bool(chunk)
