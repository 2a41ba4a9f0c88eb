"""Decodes bytes to text, as chardet detects it."""

from contextlib import suppress

import chardet

from evisum_core.errors import InputError

# The candidates where no charset is declared. Among all of its own, chardet often prefers a rare one for English text.
_COMMON_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "mac-roman", "koi8-r"),
    *(f"cp{number}" for number in range(1250, 1258)),
    *("cp932", "cp949", "euc-jp", "gb18030", "big5"),
)


def decode(data: bytes, label: str, is_html: bool = False) -> str:
    """Returns the text of `data`, without a byte-order mark. `label` is what an error calls it."""
    with suppress(UnicodeDecodeError):
        if "\0" not in (text := data.decode(detect_encoding(data, label, is_html))):
            return text.removeprefix("\ufeff")
    raise InputError(f"{label} is not plain text: it is binary, or its encoding is damaged or unknown")


def detect_encoding(data: bytes, label: str, is_html: bool = False) -> str:
    """Returns the codec name for `data`. HTML may declare any."""
    candidates = None if is_html else _COMMON_ENCODINGS
    encoding = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=candidates, prefer_superset=True)[
        "encoding"
    ]
    if encoding is None:
        raise InputError(f"{label} is not plain text: it is binary, or its encoding is unknown")
    return encoding


def detect_stream_encoding(head: bytes) -> str:
    """Returns the Unicode codec that the byte-order mark of `head` names, or else UTF-8."""
    if head.startswith((b"\xff\xfe\0\0", b"\0\0\xfe\xff")):
        return "utf-32"
    return "utf-16" if head.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
