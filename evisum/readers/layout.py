"""Joins the lines on a PDF's pages into typed blocks."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

from evisum.blocks import SEPARATOR, Block, BlockText, join_blocks
from evisum.readers.pdf_kinds import LineBlock, classify_blocks, is_table_row
from evisum.readers.pdf_lines import BULLET, ITEM_MARKER, BodyStyle, Line, measure_body_style

_SENTENCE_END = re.compile(r"[.!?][\"”’')\]\d]*(?:\[[^\]]{1,7}\])*$")
# Short and capitalized words are excluded, since they may be abbreviations.
_INNER_SENTENCE_END = re.compile(r"(?:\b[a-z]{4,}|\d\d)[.!?][\"”’)]?(?:\[[^\]]{1,7}\])* (?=[A-Z])")
_UNFINISHED_CLAUSE = re.compile(r"(?: [a-z]+|,)$")
_NOTE_LABEL = re.compile(r"\[(?:\d{1,3}|[a-z]{1,4}|[*∗†‡§¶]+)\] |[*∗†‡§]+ ?[A-Z]|\d{1,3}\.? ?[A-Z][a-z ]|[⁰¹²³⁴-⁹]")
_ATTACHED_LABEL = re.compile(r"^\d{1,3}(?=[A-Z][a-z]{2})")
_ENTRY_LABEL = re.compile(r"\[[^\]\s]{1,12}\] [A-Z]")
_WORD = re.compile(r"\w+(?:-\w+)*")
_SUSPENDED_COMPOUND = re.compile(r"(?:and|or|to) \w+-\w")


class _Segment(NamedTuple):
    """A line's text as it is output, and what follows it: nothing, a space or `SEPARATOR`."""

    text: str
    separator: str
    line: Line
    is_footnote: bool = False


def count_words(texts: Iterable[str]) -> Counter[str]:
    return Counter(_WORD.findall(" ".join(texts).lower()))


def build_blocks(pages: Sequence[Sequence[Line]]) -> tuple[str, list[Block], list[int]]:
    """Returns the text of `pages`, with whole words at line ends, its blocks, and the offset of each page."""
    style = measure_body_style(pages)
    words = count_words(line.text for page in pages for line in page)
    bodies, footers = zip(*(_split_small_print(page, style) for page in pages), strict=True)
    body_segments = _link_lines([line for body in bodies for line in body], words, style)
    page_segments = []
    bounds = pairwise(accumulate(map(len, bodies), initial=0))
    for (start, end), page, footer in zip(bounds, pages, footers, strict=True):
        asides = _link_footnotes(footer, words, style)
        asides += [_Segment(line.text, SEPARATOR, line) for line in page if line.is_rotated]
        page_segments.append(_insert_asides(body_segments[start:end], asides))
    line_blocks = _group_segments([segment for page in page_segments for segment in page])
    kinds = classify_blocks(line_blocks, style)
    text, blocks = join_blocks(BlockText(block.text, kind) for block, kind in zip(line_blocks, kinds, strict=True))
    lengths = (sum(len(segment.text) + len(segment.separator) for segment in page) for page in page_segments[:-1])
    return text, blocks, [min(offset, len(text)) for offset in accumulate(lengths, initial=0)]


def _split_small_print(page: Sequence[Line], style: BodyStyle) -> tuple[list[Line], list[Line]]:
    """Returns the upright lines of `page` as its body, and the small print at the foot of its columns.

    Small print with no footnote label stays in the body, unless it would interrupt a sentence.
    """
    lines = (line for line in page if not line.is_rotated)
    groups = [(is_small, list(group)) for is_small, group in groupby(lines, lambda line: line.size < 0.93 * style.size)]
    bottom = min((line.baseline for is_small, group in groups if not is_small for line in group), default=-math.inf)
    body: list[Line] = []
    small_print: list[Line] = []
    for index, (is_small, group) in enumerate(groups):
        ends_column = index + 1 == len(groups) or groups[index + 1][1][0].baseline > group[0].baseline + style.size
        is_foot = is_small and (
            group[0].baseline < bottom or (ends_column and body and group[0].baseline < body[-1].baseline)
        )
        interrupts = not body or (
            body[-1].right - body[-1].left > 0.7 * style.width and body[-1].text[-1] not in ".!?:"
        )
        is_aside = is_foot and (interrupts or any(_NOTE_LABEL.match(line.text) for line in group))
        (small_print if is_aside else body).extend(group)
    return body, small_print


def _link_lines(lines: Sequence[Line], words: Counter[str], style: BodyStyle) -> list[_Segment]:
    segments = []
    for index, (line, following) in enumerate(pairwise(lines)):
        text, is_same_size = line.text, _has_same_size(line, following)
        if text[-1] == "-" and text[-2:-1].isalnum() and following.text[0].isalnum() and is_same_size:
            separator = " " * bool(_SUSPENDED_COMPOUND.match(following.text))
            text = text if separator or _is_compound(text, following.text, words) else text[:-1]
        elif _ends_block(line, following, lines[max(index - 3, 0) : index + 4], style):
            separator = SEPARATOR
        else:
            separator = "" if _breaks_at_punctuation(text, following.text) else " "
        segments.append(_Segment(text, separator, line))
    return segments + [_Segment(line.text, SEPARATOR, line) for line in lines[-1:]]


def _link_footnotes(lines: Sequence[Line], words: Counter[str], style: BodyStyle) -> list[_Segment]:
    """Links a page's small print. From its first label on, it is footnotes."""
    lines = [line._replace(text=_ATTACHED_LABEL.sub(r"[\g<0>] ", line.text)) for line in lines]
    segments = _link_lines(lines, words, style)
    first = next((index for index, line in enumerate(lines) if _NOTE_LABEL.match(line.text)), len(lines))
    return [
        segment._replace(is_footnote=index >= first and not is_table_row(segment.line))
        for index, segment in enumerate(segments)
    ]


def _insert_asides(body: Sequence[_Segment], asides: Sequence[_Segment]) -> Sequence[_Segment]:
    """Inserts `asides` ahead of the unfinished sentence that ends the page's `body`, which they would interrupt."""
    if not asides or not body:
        return body or asides
    for index, segment in reversed(list(enumerate(body))):
        if segment.separator == SEPARATOR or _SENTENCE_END.search(segment.text):
            return [*body[:index], segment._replace(separator=SEPARATOR), *asides, *body[index + 1 :]]
        if ends := [match.end() for match in _INNER_SENTENCE_END.finditer(segment.text)]:
            finished = segment._replace(text=segment.text[: ends[-1] - 1], separator=SEPARATOR)
            unfinished = segment._replace(text=segment.text[ends[-1] :])
            return [*body[:index], finished, *asides, unfinished, *body[index + 1 :]]
    return [*body[:-1], body[-1]._replace(text=body[-1].line.text, separator=SEPARATOR), *asides]


def _group_segments(segments: Sequence[_Segment]) -> list[LineBlock]:
    ends = [index for index, segment in enumerate(segments, 1) if segment.separator == SEPARATOR]
    groups = (segments[start:end] for start, end in pairwise([0, *ends]))
    return [
        LineBlock(
            "".join(segment.text + segment.separator for segment in group).removesuffix(SEPARATOR),
            [segment.line for segment in group],
            group[0].is_footnote,
        )
        for group in groups
    ]


def _is_compound(text: str, following: str, words: Counter[str]) -> bool:
    """Tells whether the hyphen that ends `text` belongs to the word, from the counts of the document's `words`."""
    if not (text[-2].islower() and following[0].islower()):
        return True
    first, second = _WORD.findall(text.lower())[-1], _WORD.findall(following.lower())[0]
    if words[first + second] or words[f"{first}-{second}"]:
        return words[f"{first}-{second}"] > words[first + second]
    return words[first] > 1 and words[second] > 1 and min(len(first), len(second)) > 3


def _breaks_at_punctuation(text: str, following: str) -> bool:
    """Tells whether the line breaks at an unspaced dash or slash, or between a minus sign and its number."""
    if text[-1] in "‐‑‒–—−" and text[-2:-1].strip():
        return True
    if text[-1] == "/" and text[-2:-1].isalnum():  # A URL may end with a slash.
        return "://" not in text.rpartition(" ")[2] or not following.partition(" ")[0].rstrip(".,").isalpha()
    if text[-1] == "−" and following[0].isdigit():
        return re.search(r"(?:[^\W\d]{2}|[=,:]) −$", text[-5:]) is not None
    return following[0] == "—" and bool(following[1:2].strip())


def _has_same_size(line: Line, other: Line) -> bool:
    return abs(line.size - other.size) < 0.07 * line.size


def _ends_block(line: Line, following: Line, nearby: Sequence[Line], style: BodyStyle) -> bool:
    if BULLET.match(following.text) or (is_table_row(line) and is_table_row(following)):
        return True
    step = line.baseline - line.omitted_height - following.baseline  # Negative where a column or a page begins.
    is_apart = step > 1.25 * style.leading * min(line.size, following.size)
    if is_apart and _UNFINISHED_CLAUSE.search(line.text[-12:]) and line.right - line.left > 0.9 * style.width:
        is_apart = step > 1.6 * style.leading * line.size  # A superscript or a formula makes a line taller.
    is_item = ITEM_MARKER.match(following.text)
    if following.text[0].islower() and not is_item:
        return is_apart and (not _has_same_size(line, following) or line.right - line.left < 0.7 * style.width)
    if is_apart or not _has_same_size(line, following) or is_table_row(line) or is_table_row(following):
        return True
    if is_item and any(ITEM_MARKER.match(other.text) for other in nearby if other is not following):
        return True
    if _ENTRY_LABEL.match(following.text) and _SENTENCE_END.search(line.text):
        return True
    # A paragraph continues only where the next word did not fit on the line.
    column = [other.right for other in nearby if other.left < line.right and _has_same_size(line, other)]
    free_width = max(column, default=line.right) - line.right
    word_width = (following.right - following.left) * (len(following.text.split()[0]) + 1) / len(following.text)
    return free_width > 1.3 * word_width + 2 * line.size or line.right - line.left < 0.4 * style.width
