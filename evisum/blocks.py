"""The typed blocks of a document, which every reader produces."""

import enum
from collections.abc import Iterable
from typing import NamedTuple

SEPARATOR = "\n\n"


class BlockKind(enum.StrEnum):
    TITLE = "title"
    HEADING = "heading"
    PARAGRAPH = "paragraph"
    LIST_ITEM = "list_item"
    TABLE_ROW = "table_row"
    CAPTION = "caption"
    FOOTNOTE = "footnote"
    REFERENCE = "reference"
    TURN = "turn"
    CODE = "code"


class BlockText(NamedTuple):
    """A block as a reader extracts it."""

    text: str
    kind: BlockKind = BlockKind.PARAGRAPH
    speaker: str | None = None
    time: str | None = None  # HH:MM:SS in a recording, or ISO 8601 for a message.


class Block(NamedTuple):
    """A block within a document's text. It extends to the next block's `start`."""

    start: int
    kind: BlockKind = BlockKind.PARAGRAPH
    speaker: str | None = None
    time: str | None = None


def join_blocks(parts: Iterable[BlockText]) -> tuple[str, list[Block]]:
    """Returns the text of the nonempty `parts`, with a blank line between them, and their blocks in that text."""
    texts, blocks, start = [], [], 0
    for text, *attributes in parts:
        if text:
            blocks.append(Block(start, *attributes))  # type: ignore[arg-type]
            texts.append(text)
            start += len(text) + len(SEPARATOR)
    return SEPARATOR.join(texts), blocks
