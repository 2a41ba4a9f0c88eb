"""Removes a PDF's pagination artifacts: watermarks, margin line numbers, running headers and footers."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from statistics import median
from typing import NamedTuple

from evisum.readers.pdf_lines import BodyStyle, Line, measure_body_style
from evisum.readers.pdf_spans import Box, Span, find_dominant_size

_LINE_NUMBER_STEPS = (1, 2, 3, 4, 5, 10)
_MAX_NUMBER_COLUMNS = 40  # Per page.
_MAX_LARGE_SPANS = 40  # Per page.
_PAGE_NUMBER = re.compile(r"(?<![\d$€£])(?<!\d,)\d{1,9}(?!\d|,\d|%)")
_BARE_PAGE_NUMBER = re.compile(r"(?:page )?[-–—\[( ]*(?:\d{1,4}|[ivxl]+)[-–—\]) ]*", re.IGNORECASE)
_SENTENCE = re.compile(r"\S+ \S+ .*[.!?][\"”’')]*")

type _Key = tuple[str, int | None]


class _MarginLine(NamedTuple):
    page_index: int
    line: Line
    is_apart: bool
    keys: set[_Key]


def remove_watermarks(pages: Sequence[Sequence[Span]]) -> tuple[list[list[Span]], int]:
    """Returns `pages` without their watermarks, and how many pages had one.

    A watermark is diagonal, and large, faint or repeated; or large, and across the body text or faint and repeated;
    or vertical in a side margin, and repeated. Repeated means in the same position on most pages.
    """
    body_size = find_dominant_size((span for page in pages for span in page if not span.style.angle), math.inf)
    candidates = [
        [span for span in page if span.style.angle]
        + [span for span in page if not span.style.angle and span.style.size > 2 * body_size][:_MAX_LARGE_SPANS]
        for page in pages
    ]
    page_counts = Counter(key for spans in candidates for key in set(map(_get_position_key, spans)))

    def is_watermark(span: Span, page: Sequence[Span], left: float, right: float) -> bool:
        is_faint = min(span.style.color or (0,)) > 100
        is_repeated = page_counts[_get_position_key(span)] > max(len(pages) / 2, 1)
        if 10 < span.style.angle % 90 < 80:
            return is_faint or is_repeated or span.style.size > 1.5 * body_size
        if span.style.angle:
            return is_repeated and len(pages) > 2 and not left < span.left < right
        return (is_faint and is_repeated) or (len(span.text) > 2 and _crosses_body(span, page))

    bodies = []
    for page, spans in zip(pages, candidates, strict=True):
        edges = [x for span in page if not span.style.angle for x in (span.left, span.right)] if spans else []
        left, right = min(edges, default=-math.inf), max(edges, default=math.inf)
        watermarks = {span.start for span in spans if is_watermark(span, page, left, right)}
        bodies.append([span for span in page if span.start not in watermarks])
    return bodies, sum(len(body) < len(page) for body, page in zip(bodies, pages, strict=True))


def remove_line_numbers(pages: Sequence[Sequence[Span]]) -> tuple[list[list[Span]], int]:
    """Returns `pages` without their margin line numbers, and how many there were.

    They count up evenly in a column of their own. Unlike the numbers of table rows, clauses or footnotes, they label
    lines that continue a sentence. A column that does so on one page is recognized on the others.
    """
    columns = [list(_find_number_columns(page)) for page in pages]
    positions: set[tuple[int, float]] = set()
    for page, page_columns in zip(pages, columns, strict=True):
        for column in sorted(page_columns, key=len, reverse=True)[:_MAX_NUMBER_COLUMNS]:
            center, size = _locate_column(column)
            is_new = len(column) > 2 and (center, size) not in positions
            if is_new and _is_in_margin(column, page) and _labels_wrapped_lines(column, page):
                positions.update((center + offset, size) for offset in range(-8, 9))
    bodies = []
    for page, page_columns in zip(pages, columns, strict=True):
        known = [column for column in page_columns if _locate_column(column) in positions][:_MAX_NUMBER_COLUMNS]
        numbers = {span.start for column in known if _is_in_margin(column, page) for span in column}
        bodies.append([span for span in page if span.start not in numbers])
    return bodies, sum(map(len, pages)) - sum(map(len, bodies))


def remove_running_lines(pages: Sequence[Sequence[Line]], page_boxes: Sequence[Box]) -> list[list[Line]]:
    """Drops the margin lines at the heights where most pages repeat another's text, apart from the page number."""
    style = measure_body_style(pages)
    rows: defaultdict[int, list[_MarginLine]] = defaultdict(list)
    for page_index, (page, box) in enumerate(zip(pages, page_boxes, strict=True)):
        for line, is_apart in dict(_find_margin_lines(page, box, style)).items():
            rows[round(line.baseline)].append(
                _MarginLine(page_index, line, is_apart, _build_keys(line.text, page_index))
            )
    running = {(item.page_index, item.line) for row in rows.values() for item in _select_running_lines(row, len(pages))}
    return [[line for line in page if (index, line) not in running] for index, page in enumerate(pages)]


def _select_running_lines(row: Sequence[_MarginLine], page_count: int) -> list[_MarginLine]:
    """Returns those of the lines at one height that are running headers or footers."""
    counts = Counter(key for key, _ in {(key, item.page_index) for item in row for key in item.keys})
    repeated = [item for item in row if any(counts[key] > 1 for key in item.keys)]
    apart = [item for item in row if item.is_apart]
    if len(repeated) <= max(len(apart) / 2, page_count / 4) or 2 * sum(item.is_apart for item in repeated) < len(
        repeated
    ):
        return []
    # The name of a one-page section does not repeat, but a sentence or an amount is content.
    offsets = {offset for (_, offset), count in counts.items() if count > 1 and offset is not None}
    return repeated + [
        item
        for item in apart
        if not _SENTENCE.fullmatch(item.line.text)
        and (not re.search(r"\d", item.line.text) or any(offset in offsets for _, offset in item.keys))
    ]


def _get_position_key(span: Span) -> tuple[str, int, int]:
    return span.text, round(span.left), round(span.baseline)


def _crosses_body(span: Span, page: Sequence[Span]) -> bool:
    """Tells whether the glyphs of `span` overprint at least two lines of smaller text."""
    size = span.style.size
    baselines = {
        round(other.baseline)
        for other in page
        if other.style.size < size / 2
        and 0 < other.baseline - span.baseline + other.style.size / 2 < 0.65 * size
        and min(other.right, span.right) - max(other.left, span.left) > size
    }
    return len(baselines) > 1


def _find_number_columns(page: Sequence[Span]) -> Iterator[list[Span]]:
    """Yields the columns of integers that count up evenly from the top. A column may have one number."""
    numbers = [span for span in page if len(span.text) < 6 and span.text.isdecimal() and not span.style.angle]
    columns: list[list[Span]] = []
    for span in sorted(numbers, key=lambda span: span.left):
        if not columns or span.left > columns[-1][0].right + span.style.size / 2:
            columns.append([])
        columns[-1].append(span)
    for column in columns:
        column.sort(key=lambda span: -span.baseline)
        run = column[:1]
        for span in column[1:]:
            step = int(span.text) - int(run[-1].text)
            if step not in _LINE_NUMBER_STEPS or (len(run) > 1 and step != int(run[1].text) - int(run[0].text)):
                yield run
                run = []
            run.append(span)
        yield run


def _locate_column(column: Sequence[Span]) -> tuple[int, float]:
    """Returns the x coordinate of the center of `column`, and its font size."""
    return round((column[0].left + column[0].right) / 2), column[0].style.size


def _is_in_margin(column: Sequence[Span], page: Sequence[Span]) -> bool:
    """Tells whether no other text of `page` comes between the numbers of `column`."""
    padding = column[0].style.size / 2
    left, right = min(span.left for span in column) - padding, max(span.right for span in column) + padding
    bottom, top = column[-1].baseline - 1, column[0].baseline + 1
    inside = (span for span in page if span.left < right and left < span.right and bottom < span.baseline < top)
    return sum(not span.style.angle for span in inside) == len(column)


def _labels_wrapped_lines(column: Sequence[Span], page: Sequence[Span]) -> bool:
    numbers = {span.start for span in column}
    bottom, top = column[-1].baseline - 3, column[0].baseline + 3
    center = (column[0].left + column[0].right) / 2
    body = [span for span in page if span.start not in numbers and not span.text.isdecimal()]
    rows = [list(row) for _, row in groupby(body, lambda span: round(span.baseline))]
    rows = [row for row in rows if bottom < row[0].baseline < top]
    if not rows:
        return False
    # A table's cells are in columns, and a numbered list has no text that wraps onto a numbered line.
    width = max(row[-1].right - row[0].left for row in rows)
    heights = {round(span.baseline) + offset for span in column for offset in range(-3, 4)}
    wrapped_count = sum(
        round(row[0].baseline) in heights
        and row[0].text[:1].islower()
        and above[-1].text[-1:] not in ".!?:;"
        and sum(len(span.text) for span in above) > 25
        and above[-1].right - above[0].left > 0.35 * width
        and min(abs(above[0].left - center), abs(above[-1].right - center)) < 10 * above[0].style.size
        and all(b.left - a.right < 1.8 * a.style.size for a, b in pairwise(above))
        for above, row in pairwise(rows)
    )
    return wrapped_count >= max(2, 0.15 * len(column)) and _is_prose(rows)


def _is_prose(rows: Sequence[Sequence[Span]]) -> bool:
    """Tells whether `rows` read as prose: some end a sentence, unlike lowercase labels or lines of code."""
    texts = [" ".join(span.text for span in row) for row in rows]
    return any(re.search(r"\w[.?!](?: |$)", text) for text in texts) and median(map(len, texts)) > 15


def _find_margin_lines(page: Sequence[Line], box: Box, style: BodyStyle) -> Iterator[tuple[Line, bool]]:
    """Yields the outermost lines at the top and the bottom, titles aside, and whether they are apart from the rest."""
    downwards = sorted((line for line in page if not line.is_rotated), key=lambda line: -line.baseline)
    for lines, edge in ((downwards, box[3]), (downwards[::-1], box[1])):
        gaps = [abs(line.baseline - following.baseline) for line, following in pairwise(lines[:4])]
        count = next((n for n, gap in enumerate(gaps, 1) if gap > 1.4 * style.leading * style.size), len(lines) == 1)
        for line in lines[: count or 1]:
            depth = abs(line.baseline - edge) / (box[3] - box[1])
            is_body_sentence = line.size > 0.95 * style.size and _SENTENCE.fullmatch(line.text)
            is_in_margin = depth < (0.085 if is_body_sentence else 0.25) or _BARE_PAGE_NUMBER.fullmatch(line.text)
            if is_in_margin and line.size < 1.15 * style.size:
                yield line, bool(count)


def _build_keys(text: str, page_index: int) -> set[_Key]:
    """Returns `text`, and for each integer that may be a page number, the other text and its offset from the page."""
    if _BARE_PAGE_NUMBER.fullmatch(text):
        return {("", None), *(("", int(number) - page_index) for number in _PAGE_NUMBER.findall(text))}
    numbers = list(_PAGE_NUMBER.finditer(text))
    keys: set[_Key] = {(text, None)}
    for number in numbers[:3] + numbers[-3:]:
        keys.add((text[: number.start()] + text[number.end() :], int(number[0]) - page_index))
    return keys
