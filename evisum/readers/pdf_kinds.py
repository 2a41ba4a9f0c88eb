"""Infers the kind of each block of a PDF. In doubt a block is a paragraph, since that is evidence by default."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from evisum.blocks import BlockKind
from evisum.readers.pdf_lines import BULLET, ITEM_MARKER, BodyStyle, Line

_CAPTION = re.compile(
    r"(?:Figure|Fig\.|Table|Chart|FIGURE|FIG\.|TABLE) (?:[A-Z]?\d+(?:[.-]\d+)*[a-z]?|[IVX]+)(?:[.:]| ?[–—|]| -) \S"
)
_SECTION_NUMBER = re.compile(r"(?:(?:\d+|[A-Z](?=\.))(?:\.\d+)*\.?|[IVX]+\.) ")
_STATEMENT = re.compile(r"[.!,;][\"”’')]*(?:\[\w+\])*$|[$€£¥%=]|: \S*\d|\w{3}[.!?] [A-Z]|\d,\d{3}")
_REFERENCES_HEADING = re.compile(
    r"(?:[\dIVX]+\.? )?(?:references(?: cited)?|bibliography|(?:works|literature) cited):?", re.IGNORECASE
)
_ENTRY_START = re.compile(
    r"\[[\w+⁺]{1,12}\] |(?:\d{1,3}\. )?(?:[A-Z]\. ?[A-Z]|[A-Z][\w’'-]+(?: [A-Z][\w’'.-]*){0,3}(?:[,.]| and| \())"
)
_ENTRY_SOURCE = re.compile(r"^\[|[(,.;] ?(?:\w+ )?(?:1[5-9]|20)\d\d[a-z]?[).,;:]|https?://|\bdoi\b")
_MAX_HEADING_WORDS, _MAX_TITLE_WORDS, _MAX_CAPTION_WORDS, _MAX_ENTRY_WORDS = 14, 25, 80, 120


class LineBlock(NamedTuple):
    text: str
    lines: Sequence[Line]
    is_footnote: bool = False


def is_table_row(line: Line) -> bool:
    return line.widest_gap > 1.8 * line.size or ". . . ." in line.text or "....." in line.text


def classify_blocks(blocks: Sequence[LineBlock], style: BodyStyle) -> list[BlockKind]:
    kinds = [_classify_by_text(block) for block in blocks]
    for index in _find_headings(blocks, kinds, style):
        kinds[index] = BlockKind.HEADING
    if (title_index := _find_title(blocks, style)) is not None:
        kinds[title_index] = BlockKind.TITLE
    allowed_misses = 0  # The reference list ends at a heading, or at the third block in a row that is not an entry.
    for index, block in enumerate(blocks):
        if _REFERENCES_HEADING.fullmatch(block.text) and not is_table_row(block.lines[0]):
            kinds[index], allowed_misses = BlockKind.HEADING, 3
        elif kinds[index] is BlockKind.HEADING:
            allowed_misses = 0
        elif allowed_misses and not block.is_footnote and _is_reference_entry(block.text):
            kinds[index], allowed_misses = BlockKind.REFERENCE, 3
        else:
            allowed_misses = max(allowed_misses - 1, 0)
    return kinds


def _classify_by_text(block: LineBlock) -> BlockKind:
    if block.is_footnote:
        return BlockKind.FOOTNOTE
    if _CAPTION.match(block.text) and block.text.count(" ") < _MAX_CAPTION_WORDS:
        return BlockKind.CAPTION
    if BULLET.match(block.text):
        return BlockKind.LIST_ITEM
    if len(block.lines) == 1 and is_table_row(block.lines[0]):
        return BlockKind.TABLE_ROW
    return BlockKind.LIST_ITEM if ITEM_MARKER.match(block.text) else BlockKind.PARAGRAPH


def _find_headings(blocks: Sequence[LineBlock], kinds: Sequence[BlockKind], style: BodyStyle) -> list[int]:
    """Returns the indices of the short blocks, larger or bolder than the body, that introduce less prominent text."""
    indices = []
    for index, block in enumerate(blocks[:-1]):
        line, section_number = block.lines[0], _SECTION_NUMBER.match(block.text)
        is_larger = line.size > 1.12 * style.size
        is_bolder = line.is_bold and not style.is_bold and line.size > 0.95 * style.size and len(block.lines) == 1
        is_text = kinds[index] is BlockKind.PARAGRAPH or (kinds[index] is BlockKind.LIST_ITEM and section_number)
        if not (is_text and (is_larger or is_bolder)):
            continue
        name = block.text[section_number.end() :] if section_number else block.text
        if not _is_label(name, _MAX_HEADING_WORDS) or (name[0].islower() and not section_number and " " in name):
            continue
        # Consecutive blocks in one style are a list or a slide's text.
        neighbors = [other.lines[0] for other in (*blocks[max(index - 1, 0) : index], blocks[index + 1])]
        has_twin = any(other.is_bold == line.is_bold and abs(other.size - line.size) < 0.3 for other in neighbors)
        if section_number or not has_twin:
            indices.append(index)
    return indices


def _find_title(blocks: Sequence[LineBlock], style: BodyStyle) -> int | None:
    """Returns the index of the block, among the first three, that is larger than the rest and than the body."""
    sizes = [block.lines[0].size for block in blocks]
    index = max(range(min(3, len(blocks))), key=sizes.__getitem__)
    others = sizes[:index] + sizes[index + 1 :]
    is_largest = sizes[index] > 1.12 * style.size and sizes[index] > 1.03 * max(others, default=sizes[index])
    return index if is_largest and _is_label(blocks[index].text, _MAX_TITLE_WORDS) else None


def _is_label(text: str, max_words: int) -> bool:
    return text.count(" ") < max_words and any(map(str.isalpha, text)) and not _STATEMENT.search(text)


def _is_reference_entry(text: str) -> bool:
    return text.count(" ") < _MAX_ENTRY_WORDS and bool(_ENTRY_START.match(text) and _ENTRY_SOURCE.search(text))
