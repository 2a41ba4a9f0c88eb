"""Assembles the spans of a PDF page into lines, with their superscripts, subscripts and drop caps."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from statistics import median
from typing import NamedTuple

from evisum.readers.pdf_spans import Span
from evisum.readers.runs import Run, RunKind, render_runs
from evisum_core.text import collapse_spaces

BULLET = re.compile(r"[•◦▪■●‣∙\ue000-\uf8ff]")  # Word's bullets are private-use characters.
ITEM_MARKER = re.compile(r"(?:[-–*]|\(?(?:\d{1,2}|[a-z])[.)])(?: |$)")
_HANGING_LABEL = re.compile(rf"{BULLET.pattern}|{ITEM_MARKER.pattern}|\[\w{{1,8}}\]|\d+(?:\.\d+)+\.?")
_DROP_CAP = re.compile(r"[\"“‘']?[^\W\d_]['’]?")
_SPACE_WIDTH = 0.15  # The least, in font sizes.
_MAX_DROP_CAPS = 20  # Per page.


class Line(NamedTuple):
    """In points, with `baseline` increasing up the page."""

    text: str
    left: float
    right: float
    baseline: float
    size: float
    widest_gap: float = 0  # Between its spans.
    is_bold: bool = False
    is_rotated: bool = False
    omitted_height: float = 0  # Of the hidden or struck lines directly below it.


class BodyStyle(NamedTuple):
    """Of a document's typical line."""

    size: float
    width: float
    leading: float  # In font sizes.
    is_bold: bool


def measure_body_style(pages: Sequence[Sequence[Line]]) -> BodyStyle:
    lines = sorted((line for page in pages for line in page), key=lambda line: len(line.text))
    longer = lines[len(lines) // 2 :] or [Line("", 0, 0, 0, 1)]
    steps = [
        (line.baseline - following.baseline) / line.size
        for page in pages
        for line, following in pairwise(page)
        if following.text[0].islower()  # So the two are likely to be in one paragraph.
    ]
    return BodyStyle(
        size=median(line.size for line in longer),
        width=median(line.right - line.left for line in longer),
        leading=median([step for step in steps if 0.8 < step < 3] or [1.3]),
        is_bold=2 * sum(line.is_bold for line in longer) > len(longer),
    )


def build_lines(spans: Sequence[Span], count_words: Callable[[], Counter[str]]) -> list[Line]:
    """Returns the lines of a page in drawing order. `count_words` returns the document's lowercase word counts."""
    lines: list[Line] = []
    for row in _group_rows(_attach_drop_caps([span for span in spans if not span.style.angle], count_words)):
        line = _render_line(row)
        if line.text:
            lines.append(line)
        elif lines and 0 < (depth := lines[-1].baseline - line.baseline) < lines[-1].omitted_height + 2.5 * line.size:
            lines[-1] = lines[-1]._replace(omitted_height=depth)
    for _, group in groupby(spans, lambda span: span.style.angle):
        first, *others = group
        if first.style.angle and (text := collapse_spaces(" ".join(span.text for span in (first, *others)))):
            lines.append(Line(text, first.left, first.right, first.baseline, first.style.size, is_rotated=True))
    return lines


def _attach_drop_caps(spans: list[Span], count_words: Callable[[], Counter[str]]) -> list[Span]:
    """Moves each large initial letter to the start of the topmost line beside it."""
    initials = [span for span in spans if span.style.size > 16 and _DROP_CAP.fullmatch(span.text)]
    for initial in initials[:_MAX_DROP_CAPS]:
        size = initial.style.size
        beside = [
            span
            for span in spans
            if size > 1.8 * span.style.size
            and -0.3 * size < span.left - initial.right < 1.5 * span.style.size
            and -0.1 * size < span.baseline - initial.baseline < 0.7 * size
        ]
        first = max(beside, key=lambda span: span.baseline, default=None)
        if first is None or not initial.text.isupper() or not (rest := re.match(r"[^\W\d]+|['’]", first.text)):
            continue
        if rest[0].istitle() and len(rest[0]) > 1:  # The letter labels a section, as in an index.
            continue
        letter, word = initial.text[-1].lower(), rest[0].lower()
        is_word = letter in "aio" and not count_words()[letter + word] and count_words()[word] > 1
        merged = replace(first, text=initial.text + " " * is_word + first.text, left=initial.left, separator="\n")
        spans = [merged if span is first else span for span in spans if span is not initial]
    return spans


def _group_rows(spans: Sequence[Span]) -> Iterator[list[Span]]:
    """Groups consecutive spans by line. PDFium breaks its own lines at raised and lowered characters."""
    if not spans:
        return
    row, base = [spans[0]], spans[0]
    for span in spans[1:]:
        if not _continues_row(span, row[-1], base):
            yield row
            row = []
        if not row or span.style.size >= 0.95 * base.style.size:
            base = span
        row.append(span)
    yield row


def _continues_row(span: Span, last: Span, base: Span) -> bool:
    """Tells whether `span` is on the line whose latest span is `last`, and whose latest full-size span is `base`."""
    size = max(span.style.size, base.style.size)
    if not span.separator and unicodedata.east_asian_width(span.text[:1] or " ") in "WF":  # May be vertical.
        return True
    if abs(span.baseline - base.baseline) > 0.6 * size:
        return False
    return span.separator != "\n" or span.left > last.right - size or abs(span.left - last.left) < size / 4


def _render_line(row: Sequence[Span]) -> Line:
    main = max(row, key=lambda span: len(span.text) * span.style.size**2)
    runs, widest_gap, right, base = [], 0.0, row[0].left, None
    for index, span in enumerate(row):
        gap, right = span.left - right, max(right, span.right)
        kind = RunKind.TEXT
        if len(row) > 1:
            neighbors = [other for other in row[index + 1 : index + 2] if other.left - span.right < other.style.size]
            bases = [base] if base and gap < 0.6 * base.style.size else neighbors
            kind = _classify_span(span, bases[0], gap) if bases else kind
        if kind is RunKind.TEXT:
            base = span
        is_spaced = gap > _SPACE_WIDTH * main.style.size or (span.separator == " " and kind is RunKind.TEXT)
        if index and is_spaced:
            runs.append(Run(" "))
        if index > 1 or not _HANGING_LABEL.fullmatch(row[0].text):
            widest_gap = max(widest_gap, gap)
        runs.append(Run(span.text, RunKind.OMITTED if span.is_omitted else kind))
    text = main.text if len(row) == 1 and not main.is_omitted else render_runs(runs)
    if runs[0].kind is RunKind.SUPERSCRIPT:  # The label of a footnote.
        text = re.sub(r"^(\[\w+\]|\[\W+\])(?=[^\s\[])", r"\1 ", text)
    is_bold = all(span.style.is_bold for span in row)
    return Line(collapse_spaces(text), row[0].left, right, main.baseline, main.style.size, widest_gap, is_bold)


def _classify_span(span: Span, base: Span, gap: float) -> RunKind:
    """Tells whether `span` is raised or lowered relative to the adjacent span `base`, which is `gap` away."""
    shift, ratio = (span.baseline - base.baseline) / base.style.size, span.style.size / base.style.size
    is_attached = span.start > base.start and gap < _SPACE_WIDTH * base.style.size
    if span.style.color is None and not is_attached:  # In an OCR layer, size and baseline vary by word.
        return RunKind.TEXT
    if ratio < 0.9 and (shift > 0.15 or shift < -0.06):
        return RunKind.SUPERSCRIPT if shift > 0 else RunKind.SUBSCRIPT
    if ratio < 1.05 and is_attached and abs(shift) > 0.15 and span.text.lstrip("-−").isdigit():
        return RunKind.SUPERSCRIPT if shift > 0 else RunKind.SUBSCRIPT
    return RunKind.TEXT
