"""Streams the lines of a text file."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from evisum.readers.encoding import detect_encoding, detect_stream_encoding
from evisum.readers.source import MAX_TEXT_BYTES
from evisum_core.errors import InputError

_LOOKAHEAD_CHARACTERS, _SAMPLE_BYTES = 1 << 18, 1 << 16


@contextmanager
def open_text(file: io.BufferedReader, label: str) -> Iterator[io.TextIOWrapper]:
    """Wraps `file` as Unicode text. A byte that is not UTF-8 is escaped as a lone surrogate."""
    encoding = detect_stream_encoding(file.peek())
    if b"\0" in file.peek()[:16] and encoding == "utf-8-sig":
        raise InputError(f"{label} is binary, or is UTF-16 with no byte-order mark")
    text = io.TextIOWrapper(file, encoding, errors="surrogateescape", newline="")
    try:
        yield text
    except UnicodeDecodeError as error:
        raise InputError(f"{label} is damaged {encoding.upper()}: {error.reason}") from error
    finally:
        text.detach()


def read_lines(file: io.BufferedReader, label: str) -> Iterator[str]:
    """Yields the lines of `open_text`, with their line ends."""
    with open_text(file, label) as text:
        for number, line in enumerate(iter(partial(text.readline, MAX_TEXT_BYTES), ""), 1):
            if len(line) == MAX_TEXT_BYTES:
                raise InputError(f"{label}, line {number}: over {MAX_TEXT_BYTES // 10**6} MB, so reading stops here")
            yield line


def has_escaped_bytes(text: str) -> bool:
    try:
        return not (text.isascii() or text.encode())
    except UnicodeEncodeError:
        return True


def decode_lines(lines: Iterator[str], label: str) -> Iterator[str]:
    """Decodes those of the `lines` that are not UTF-8, whose encoding is detected from them together.

    A line that the encoding does not fit keeps its escaped bytes.
    """
    sample, encoding = bytearray(), "utf-8"
    for line in lines:
        if not has_escaped_bytes(line):
            yield line
            continue
        batch, size = [line], len(line)
        while size < _LOOKAHEAD_CHARACTERS and (line := next(lines, "")):
            batch.append(line)
            size += len(line)
        raw_lines = {
            i: text.encode(errors="surrogateescape") for i, text in enumerate(batch) if has_escaped_bytes(text)
        }
        if len(sample) < _SAMPLE_BYTES:
            sample += b"".join(raw_lines.values())
            with suppress(InputError):
                encoding = detect_encoding(bytes(sample), label)
        for index, raw_line in raw_lines.items():
            with suppress(UnicodeDecodeError):
                batch[index] = raw_line.decode(encoding)
        yield from batch
