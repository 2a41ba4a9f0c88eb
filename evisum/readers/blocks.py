"""Block-level rules that the markup readers share."""

import re
from collections.abc import Iterable, Iterator, Sequence

from evisum.blocks import BlockKind, BlockText
from evisum_core.text import collapse_spaces

CELL_SEPARATOR = " | "

_HEADING_KINDS = (BlockKind.TITLE, BlockKind.HEADING)
_REFERENCES_HEADING = re.compile(
    r"(?:[\dIVX]+\.? )?(?:(?:notes and )?references(?: and notes| cited)?|reference list|bibliography|citations"
    r"|(?:works|literature) cited|further reading|external links|see also):?",
    re.IGNORECASE,
)
_CITATION = re.compile(r"^\[\d+\]|[(,.;] ?(?:1[5-9]|20)\d\d[a-z]?[).,;:]|\d{4}\.?$|https?://|\bdoi\b|\bpp?\. ?\d")
_CAPTION = re.compile(r"(?:Figure|Fig\.|Table) [A-Z]?\d+(?:[.-]\d+)*[a-z]?(?:[.:]| [–—-]) \S")
_PROSE_WORD = re.compile(r"[(\[\"“‘'*]*(?:[^\W\d_]+(?:[-’'][^\W_]+)*|[$€£]?\d[\d.,:]*%?|[-–—])[)\]\"”’'*.,;:!?]*")
_SENTENCE_END = re.compile(r"\w[)\"”’']?[.!?](?:[)\"”’'\s\[]|\Z)|[。！？]")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def split_lines(text: str) -> list[str]:
    """Splits `text` at its forced line breaks, except where a single break is followed by lower case."""
    if "\n" not in text:
        return [line] if (line := collapse_spaces(text)) else []
    groups: list[list[str]] = [[]]
    for line in map(collapse_spaces, text.split("\n")):
        if not line[:1].islower():
            groups.append([])
        if line:
            groups[-1].append(line)
    return [" ".join(group) for group in groups if group]


def is_data_row(cells: Sequence[Sequence[object]]) -> bool:
    """Tells whether `cells`, each a sequence of blocks, hold values. Other tables only lay out paragraphs."""
    return len(cells) > 1 and max(map(len, cells)) == 1


def has_sentence_end(text: str) -> bool:
    return _SENTENCE_END.search(text) is not None


def is_prose(text: str) -> bool:
    """Tells preformatted prose from code, by its share of ordinary words and by its punctuation or capitals."""
    words = text.split()
    word_count = sum(_PROSE_WORD.fullmatch(word) is not None for word in words)
    if has_sentence_end(text):
        return word_count >= 0.8 * len(words)
    return word_count == len(words) > 2 and words[0].istitle()


def infer_kinds(blocks: Iterable[BlockText]) -> Iterator[BlockText]:
    """Yields `blocks` with the kinds that only their text shows: numbered captions, and entries under "References"."""
    in_references = False
    for block in blocks:
        kind = block.kind
        if kind in _HEADING_KINDS:
            in_references = _REFERENCES_HEADING.fullmatch(block.text) is not None
        elif kind is BlockKind.PARAGRAPH and _REFERENCES_HEADING.fullmatch(block.text):
            kind, in_references = BlockKind.HEADING, True
        elif kind is BlockKind.PARAGRAPH and _CAPTION.match(block.text):
            kind = BlockKind.CAPTION
        elif in_references and kind in (BlockKind.PARAGRAPH, BlockKind.LIST_ITEM):
            is_bare_item = kind is BlockKind.LIST_ITEM and not block.text.endswith(".")
            kind = BlockKind.REFERENCE if is_bare_item or _CITATION.search(block.text) else kind
        yield block._replace(kind=kind)
