"""Each sentence's block kind and location, and which sentences are not evidence by default."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from evisum.blocks import Block, BlockKind
from evisum.documents import Document
from evisum_core.text import Span, collapse_spaces, detect_line_kind

AUXILIARY_KINDS = frozenset({BlockKind.TITLE, BlockKind.HEADING, BlockKind.CAPTION, BlockKind.REFERENCE})
_MAX_SECTION_CHARACTERS = 200  # Every sentence repeats its section in the JSON.
_MAX_HEADING_WORDS, _MAX_HEADING_FRACTION = 12, 0.5
_PUNCTUATED_END = re.compile(r"[.!?…,;:।。！？][\"”’')\]]*(?:\[\d+\]|[⁰¹²³⁴-⁹])*$")
_CAPTION = re.compile(r"(?:Figure|Fig\.|Table) \d+[.:](?: |$)")
_REFERENCES_HEADING = re.compile(r"(?:references|bibliography|works cited)", re.IGNORECASE)


class Location(NamedTuple):
    kind: BlockKind
    section: str | None  # The text of the latest title or heading.
    page: int | None
    speaker: str | None
    time: str | None


def locate_sentences(document: Document, spans: Sequence[Span]) -> list[Location]:
    """Returns the location of each sentence, which is that of the block and the page in which it starts."""
    blocks = [Block(0), *(document.blocks or _infer_blocks(document, spans))]
    starts, sections = [block.start for block in blocks], list(_list_sections(document.text, blocks))
    locations = []
    for span in spans:
        block = blocks[index := bisect_right(starts, span.start) - 1]
        page = bisect_right(document.page_starts, span.start) or None
        locations.append(Location(block.kind, sections[index], page, block.speaker, block.time))
    return locations


def _list_sections(text: str, blocks: Sequence[Block]) -> Iterator[str | None]:
    section = None
    for block, end in zip(blocks, [*(block.start for block in blocks[1:]), len(text)], strict=True):
        if block.kind in (BlockKind.TITLE, BlockKind.HEADING):
            section = collapse_spaces(text[block.start : end])[:_MAX_SECTION_CHARACTERS]
        yield section


def _infer_blocks(document: Document, spans: Sequence[Span]) -> list[Block]:
    """Finds the blocks of plain text. Sentences that the user has split are paragraphs."""
    if document.sentences:
        return []
    text, blocks = document.text, list[Block]()
    gaps = [text[before.end : after.start] for before, after in zip(spans, spans[1:], strict=False)]
    line_break_counts = [max(gap.count("\n"), gap.count("\r")) for gap in gaps]
    in_references = False
    for span, breaks_before, breaks_after in zip(spans, [2, *line_break_counts], [*line_break_counts, 0], strict=True):
        if not breaks_before:
            continue
        sentence = collapse_spaces(text[span.start : span.end])
        if _CAPTION.match(sentence) and breaks_before > 1:
            kind = BlockKind.CAPTION
        elif line_kind := detect_line_kind(sentence):
            kind = BlockKind(line_kind)
        elif breaks_after and len(sentence.split()) <= _MAX_HEADING_WORDS and not _PUNCTUATED_END.search(sentence):
            kind, in_references = BlockKind.HEADING, bool(_REFERENCES_HEADING.fullmatch(sentence))
        elif breaks_before > 1 or blocks[-1].kind is BlockKind.HEADING:
            kind = BlockKind.PARAGRAPH
        else:
            continue  # A wrapped line.
        blocks.append(Block(span.start, BlockKind.REFERENCE if in_references and kind != "heading" else kind))
    # In notes or a chat, most lines are short and unpunctuated, and they are the content.
    if sum(block.kind is BlockKind.HEADING for block in blocks) > _MAX_HEADING_FRACTION * len(spans):
        return [
            block._replace(kind=BlockKind.PARAGRAPH) if block.kind in AUXILIARY_KINDS else block for block in blocks
        ]
    return blocks
