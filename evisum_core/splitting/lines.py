"""Distinguishes the line breaks that end a sentence from those that only wrap the text."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from evisum_core.splitting import lexicon
from evisum_core.splitting.markers import has_list_marker, match_label
from evisum_core.splitting.punctuation import has_final_punctuation, is_sentence_starter

_MIN_WRAP_WIDTH = 40  # Assumed unless the document is demonstrably wrapped at a smaller width.
_MAX_WRAP_WIDTH = 200
_FULL_LINE_RATIO = 0.8  # Below 1, since proportional fonts and balanced wrapping give lines of unequal length.
_CONTEXT_LINES = 3  # On each side of a line break.
_MAX_ITEM_LINES = 12
_MIN_EVIDENCE_LINES = 3  # Fewer lines do not establish a pattern.
_LIST_MARKER = "-"  # No label has this value.


class _Line:
    """A nonblank line, `source`, at offset `start`. `before` is the previous line of its paragraph."""

    __slots__ = (
        "first_word",
        "indentation",
        "is_continuation",
        "is_punctuated",
        "last_word",
        "marker",
        "start",
        "width",
    )

    def __init__(self, source: str, start: int, before: "_Line | None") -> None:
        text = source.strip()
        self.start = start
        self.width = len(source.rstrip())  # With the indentation.
        self.indentation = self.width - len(text)
        self.first_word, self.last_word = text.split(None, 1)[0], text.rsplit(None, 1)[-1]
        self.is_punctuated: bool = has_final_punctuation(self.last_word)
        self.marker = _LIST_MARKER if has_list_marker(text) else match_label(text)
        # Whether a sentence evidently runs on from `before` to this line.
        self.is_continuation: bool = (
            before is not None
            and not before.is_punctuated
            and not self.marker
            and self.first_word.islower()
            and self.first_word.lstrip("\"'“‘(")[0].islower()
        )

    @property
    def is_single_word(self) -> bool:
        return self.indentation + len(self.first_word) == self.width

    @property
    def is_open_ended(self) -> bool:
        """Whether the last word requires a continuation."""
        return self.last_word in lexicon.CONTINUATION_WORDS or self.last_word[-1] in ",;-–—/(“‘"


class _Wrapping(NamedTuple):
    """How a whole document breaks its lines."""

    width: int | None  # The median width of lines that a sentence runs on from; None if there are none.
    min_width: int
    is_ragged: bool  # Many short lines stop within a sentence, as in Daily Mail stories.


def find_segment_starts(text: str) -> list[int]:
    """Returns the offsets in `text` at which its layout starts a sentence, in ascending order.

    These are the first line of each paragraph, list items, speakers' turns, and lines that follow a headline.
    """
    starts, paragraphs = [], []
    for start, sources in _find_paragraphs(text):
        starts.append(start)
        if len(sources) > 1:
            paragraphs.append(_parse_lines(sources, start))
    if paragraphs:
        wrapping = _measure_wrapping(paragraphs)
        starts += [start for lines in paragraphs for start in _find_line_starts(lines, wrapping)]
    return sorted(starts)


def _find_paragraphs(text: str) -> Iterator[tuple[int, list[str]]]:
    """Yields the offset and the lines, with their line ends, of each run of nonblank lines in `text`."""
    start = offset = 0
    sources: list[str] = []
    for source in [*text.splitlines(keepends=True), "\n"]:
        offset += len(source)
        if not (is_blank := source.isspace()):
            sources.append(source)
        if is_blank or source[-1] == "\u2029":
            if sources:
                yield start, sources
            start, sources = offset, []


def _parse_lines(sources: Sequence[str], start: int) -> list[_Line]:
    lines: list[_Line] = []
    for source in sources:
        lines.append(_Line(source, start, lines[-1] if lines else None))
        start += len(source)
    return lines


def _measure_wrapping(paragraphs: Sequence[Sequence[_Line]]) -> _Wrapping:
    widths = sorted(line.width for lines in paragraphs for line, after in pairwise(lines) if after.is_continuation)
    width = widths[len(widths) // 2] if widths else None
    min_width = min(_MIN_WRAP_WIDTH, width) if width and len(widths) >= _MIN_EVIDENCE_LINES else _MIN_WRAP_WIDTH
    continued = [
        after.is_continuation
        for lines in paragraphs
        for index, (line, after) in enumerate(pairwise(lines))
        if not line.is_punctuated and not after.marker and _is_short(lines, index, min_width)
    ]
    return _Wrapping(width, min_width, is_ragged=sum(continued) > len(continued) / 3)


def _is_short(lines: Sequence[_Line], index: int, min_width: int) -> bool:
    """Returns whether the next word would have fitted on the line at `index`, so that wrapping did not end it."""
    required_width = (lines[index].width + 1 + len(lines[index + 1].first_word)) / _FULL_LINE_RATIO
    if required_width <= min_width:
        return True
    for line in lines[max(index - _CONTEXT_LINES, 0) : index + 1 + _CONTEXT_LINES]:
        if required_width <= line.width and not line.is_single_word:  # A URL may exceed the wrap width.
            return True
    return False


def _is_unwrapped(lines: Sequence[_Line], wrapping: _Wrapping) -> bool:
    """Returns whether `lines` are separate items of similar length: none runs on, and several lack a full stop."""
    if any(after.is_continuation or line.is_open_ended for line, after in pairwise(lines)):
        return False
    if wrapping.width and all(line.width + len(after.first_word) >= wrapping.width for line, after in pairwise(lines)):
        return False
    return sum(not line.is_punctuated for line in lines) >= _MIN_EVIDENCE_LINES + lines[-1].is_punctuated


def _find_line_starts(lines: Sequence[_Line], wrapping: _Wrapping) -> Iterator[int]:
    """Yields the offset of each of a paragraph's `lines`, after the first, that starts a sentence."""
    is_unwrapped = _is_unwrapped(lines, wrapping)
    item_index = 0  # The latest line that started a list item or a turn, or the first line.
    markers = {lines[0].marker}
    for index, (before, line) in enumerate(pairwise(lines), 1):
        if line.is_continuation:
            continue
        # Wrapping can move a dash, a number or "Name:" to the start of a line, so a marker alone is no evidence.
        is_start = line.marker is not None and _has_sibling(lines, index, item_index, line.marker in markers)
        if not is_start:
            is_deliberate = (
                is_unwrapped or before.width > _MAX_WRAP_WIDTH or _is_short(lines, index - 1, wrapping.min_width)
            )
            is_item = line.marker is not None and is_deliberate and not wrapping.is_ragged
            is_start = is_item or _ends_headline(before, line, is_deliberate, wrapping)
        if line.marker and (is_start or (before.is_punctuated and line.first_word not in ("-", "–", "—"))):
            item_index = index
            markers.add(line.marker)
        if is_start:
            yield line.start


def _has_sibling(lines: Sequence[_Line], index: int, item_index: int, is_repeated: bool) -> bool:
    """Returns whether the line at `index`, which has a marker, belongs to a list or a dialogue.

    Args:
        lines: The lines of a paragraph.
        index: The index of the line, at least 1.
        item_index: The index of the latest earlier line that started an item.
        is_repeated: Whether an earlier item has the same marker.
    """
    line, item = lines[index], lines[item_index]
    after = lines[index + 1] if index + 1 < len(lines) else None
    if line.marker != _LIST_MARKER:
        follows_turn = item.marker not in (None, _LIST_MARKER) and (item_index == index - 1 or is_repeated)
        return follows_turn or (after is not None and after.marker not in (None, _LIST_MARKER))
    return (
        (index - item_index <= _MAX_ITEM_LINES and _share_list(line, item))
        or (after is not None and _share_list(line, after))
        or (lines[index - 1].last_word.endswith(":") and line.first_word[0] != "(")
    )


def _share_list(item: _Line, other: _Line) -> bool:
    """Returns whether `other` can be an item of the same list as `item`, or of a nested one."""
    is_similar = item.first_word[-1] == other.first_word[-1] or item.indentation != other.indentation
    return other.marker == _LIST_MARKER and is_similar


def _ends_headline(line: _Line, after: _Line, is_deliberate: bool, wrapping: _Wrapping) -> bool:
    """Returns whether `line` ends a sentence that punctuation might not end, such as a headline.

    Args:
        line: The line before the break.
        after: The line after the break, which is not an evident continuation.
        is_deliberate: Whether the break is not explained by wrapping.
        wrapping: The statistics of the document.
    """
    if line.is_open_ended or after.first_word[0] in ",.;:!?)]”’&":
        return False
    is_reliable = is_deliberate and not wrapping.is_ragged
    if line.is_punctuated:  # As in "Prices rise in the U.S.", but not in "He met Dr." or "1."
        key = line.last_word.lower().rstrip(".")
        is_prefix = len(key) < 3 or key in lexicon.TITLES or key in lexicon.PREFIX_ABBREVIATIONS
        return is_reliable and not is_prefix and not line.is_single_word and after.first_word[0].isupper()
    if line.last_word.endswith(":"):
        return is_reliable and after.first_word[0] not in "\"'“‘"
    if is_sentence_starter(after.first_word) and after.first_word[:2] not in ("I", "I'", "I’"):
        return is_deliberate or wrapping.width is None
    return is_reliable and after.indentation != line.indentation + 1  # One leading space is a displaced word space.
