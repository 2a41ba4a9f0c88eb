"""Reads JSON Lines, plain or gzipped."""

import gzip
import json
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from evisum_core.errors import InputError
from evisum_core.text import require_unicode

SUFFIXES = (".jsonl", ".jsonl.gz")
KEYS = "document", "summary"
JSON_DECODER = json.JSONDecoder(parse_constant=lambda name: None)  # NaN is a missing value.


class Row(NamedTuple):
    id: Any  # The line number, where the row has none.
    document: str
    summary: str


def numbered_lines(path: Path) -> Iterator[tuple[int, bytes]]:
    """The lines that are not blank."""
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            yield from ((number, line) for number, line in enumerate(file, 1) if line.strip())
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}") from error


def decoded(line: bytes) -> str:
    try:
        return line.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError("not UTF-8, which this format requires") from error


def describe_json_error(error: Exception) -> str:
    return f"not valid JSON: {getattr(error, 'msg', str(error)).removesuffix(' at')}"


def parse_object(line: bytes | str) -> dict[str, Any]:
    text = line.removeprefix("\ufeff") if isinstance(line, str) else decoded(line)
    try:
        fields = JSON_DECODER.decode(text)
    except (ValueError, RecursionError) as error:
        raise InputError(describe_json_error(error)) from error
    if not isinstance(fields, dict):
        raise InputError("not a JSON object")
    return fields


def row_of(fields: dict[str, Any], number: int, keys: tuple[str, str] = KEYS) -> Row:
    if keys[0] not in fields:
        raise InputError(f'no "{keys[0]}" among its fields {list(fields)}')
    summary = text_field(fields, keys[1])
    return Row(fields.get("id", number), text_field(fields, keys[0]), summary)


def parsed_lines[Parsed](path: Path, parse: Callable[[bytes, int], Parsed]) -> Iterator[Parsed]:
    """A bad line is an error that names it."""
    for number, line in numbered_lines(path):
        try:
            yield parse(line, number)
        except InputError as error:
            raise InputError(f"{path}, line {number}: {error}") from error


def read_pairs(path: Path, keys: tuple[str, str] = KEYS) -> Iterator[Row]:
    """Rows of documents with their summaries."""
    return parsed_lines(path, lambda line, number: row_of(parse_object(line), number, keys))


def read_texts(path: Path) -> Iterator[Row]:
    """Rows that have a "text", or else a "document"."""

    def parse(line: bytes, number: int) -> Row:
        fields = parse_object(line)
        if not (names := [name for name in ("text", "document") if name in fields]):
            raise InputError(f'no "text" among its fields {list(fields)}')
        return Row(fields.get("id", number), text_field(fields, names[0]), "")

    return parsed_lines(path, parse)


def first_object(path: Path) -> dict[str, Any]:
    return next(parsed_lines(path, lambda line, _: parse_object(line)), {})


def split_file(folder: Path, split: str) -> Path:
    names = [split + suffix for suffix in SUFFIXES]
    found = [folder / name for name in names if (folder / name).is_file()]
    if len(found) != 1:
        problem = f"has both {' and '.join(names)}" if found else f"has no {' or '.join(names)}"
        raise InputError(f"{folder} {problem if folder.is_dir() else 'is not a folder'}")
    return found[0]


def text_field(fields: dict[str, Any], name: str) -> str:
    value = "" if fields.get(name) is None else fields[name]
    if not isinstance(value, str):
        raise InputError(f'"{name}" is {type(value).__name__}, where a string is needed')
    require_unicode(value)
    return value
