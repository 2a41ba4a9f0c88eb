"""The bytes of a file or of standard input, and their text."""

import gzip
import io
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from evisum.documents import MAX_CHARACTERS
from evisum.readers.encoding import decode
from evisum_core.errors import InputError

MAX_TEXT_BYTES = 4 * MAX_CHARACTERS  # No character takes more.
MAX_FILE_BYTES = 500_000_000  # For formats that are mostly images and fonts.
HEAD_BYTES = 1 << 14  # These tell a file's format.


def label_of(name: str) -> str:
    """What a one-line message calls the file."""
    return "standard input" if name == "-" else name if name.isprintable() and name else repr(name)


@contextmanager
def opened(name: str) -> Iterator[io.BufferedReader]:
    """The file, decompressed if it is gzipped. Its `peek` gives the whole head, even of a slow pipe."""

    def buffered(file: Any) -> io.BufferedReader:
        reader = io.BufferedReader(file, HEAD_BYTES)
        stack.callback(reader.detach)  # Standard input stays open.
        return reader

    try:
        with ExitStack() as stack:
            file = buffered(sys.stdin.buffer if name == "-" else stack.enter_context(open(name, "rb")))
            yield buffered(gzip.GzipFile(fileobj=file)) if file.peek().startswith(b"\x1f\x8b") else file
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{label_of(name)} cannot be read: {getattr(error, 'strerror', None) or error}") from error


def content(file: io.BufferedReader, limit: int, label: str) -> bytes:
    if len(data := file.read(limit + 1)) > limit:
        raise InputError(f"{label} is larger than {limit // 10**6} MB, the limit for its format")
    return data


def read_text(name: str) -> str:
    """The content of a file, or of standard input for "-"."""
    with opened(name) as file:
        return decode(file.read(), label_of(name))
