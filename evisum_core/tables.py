"""Rows of text as tables, for a terminal and as Markdown."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence

Row = Mapping[str, str]  # Cells by the titles of their columns.
Block = str | Sequence[Row]  # A paragraph or a table.

# A terminal would act on these: control characters, line breaks, and overrides of the text's direction.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202d\u202e]")
_MARKUP = re.compile(r"[\\`*_|<>&~$]|\](?=[(\[:])")


def printable(text: str) -> str:
    """Returns `text` as one line on which a terminal does not act."""
    return _CONTROL.sub(lambda match: f"\\x{code:02x}" if (code := ord(match[0])) < 256 else f"\\u{code:04x}", text)


def as_terminal_text(blocks: Iterable[Block]) -> str:
    return "\n\n".join(
        textwrap.fill(printable(block), 120) if isinstance(block, str) else "\n".join(_aligned_lines(block))
        for block in filter(None, blocks)
    )


def markdown_document(blocks: Iterable[Block]) -> str:
    return "\n\n".join(
        _markdown_text(block) if isinstance(block, str) else "\n".join(markdown_lines(block))
        for block in filter(None, blocks)
    )


def _markdown_text(text: str) -> str:
    """One line that renders as it is written."""
    return _MARKUP.sub(r"\\\g<0>", printable(" ".join(text.splitlines())))


def markdown_lines(rows: Iterable[Row]) -> Iterator[str]:
    """Each row's line as soon as the row is known."""
    for number, row in enumerate(rows):
        for cells in [row.values()] if number else [row.keys(), ["---"] * len(row), row.values()]:
            yield f"| {' | '.join(map(_markdown_text, cells))} |"


def _aligned_lines(rows: Sequence[Row]) -> Iterator[str]:
    """The first column stands to the left, and the others to the right."""
    lines = [list(map(printable, cells)) for cells in (list(rows[0]), *(list(row.values()) for row in rows))]
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    for name, *cells in lines:
        yield "  ".join([name.ljust(first), *map(str.rjust, cells, widths)])
