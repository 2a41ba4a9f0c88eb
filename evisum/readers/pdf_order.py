"""Returns inline text that a PDF draws out of order to its line.

Browsers draw relatively positioned and translucent elements, superscripts among them, after the rest of the page.
"""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from evisum.readers.pdf_spans import CELL_GAP, PageText, Span

_BAND_HEIGHT = 8  # In points.
_MAX_ROWS = 20  # How many rows of one band are compared with a span, which keeps the time linear.
_MAX_HOST_CHARACTERS = 400


def restore_inline_order(spans: Sequence[Span], text: PageText) -> list[Span]:
    """Returns `spans`, with each one that fills a gap in an earlier row, or directly follows it, moved there."""
    rows: list[list[Span]] = []
    bands: defaultdict[int, list[list[Span]]] = defaultdict(list)
    for span in spans:
        if span.style.angle:
            rows.append([span])
            continue
        gap = _measure_gap(rows[-1][-1], span) if rows else math.inf
        band = int(span.baseline // _BAND_HEIGHT)
        if gap > 0.5 and any(
            _insert_span(span, row, text) for nearby in (band, band - 1, band + 1) for row in bands[nearby][-_MAX_ROWS:]
        ):
            continue
        if gap == math.inf:
            rows.append([])
            bands[band].append(rows[-1])
        rows[-1].append(span)
    return [span for row in rows for span in row]


def _measure_gap(previous: Span, span: Span) -> float:
    """Returns the gap between the spans in font sizes, or infinity if `span` does not continue the row."""
    size = max(span.style.size, previous.style.size)
    if abs(span.baseline - previous.baseline) > size or span.left < previous.left - size / 4 or previous.style.angle:
        return math.inf
    return (span.left - previous.right) / size


def _insert_span(span: Span, row: list[Span], text: PageText) -> bool:
    """Inserts `span` into `row` if it belongs there, and tells whether it did."""
    index = bisect_left(row, span.left, key=lambda other: other.left) - 1
    host = row[index]
    size, is_last = host.style.size, index + 1 == len(row)
    tolerance = 0.25 * size
    if not (
        index >= 0
        and span.left - host.right < (0.4 if is_last else CELL_GAP) * size  # Narrower than a gutter.
        and (is_last or span.right < row[index + 1].left + tolerance)
        and abs(span.baseline - host.baseline) < 0.6 * max(size, span.style.size)
        and 0.5 * size < span.style.size < 1.7 * size
    ):
        return False
    moved = replace(span, separator="\n")  # With this separator, spacing follows the geometry.
    if span.left > host.right - tolerance:
        row.insert(index + 1, moved)
        return True
    if host.end - host.start > _MAX_HOST_CHARACTERS:
        return False
    boxes = {i: text.get_box(i) for i in range(host.start, host.end) if text.get_text(i, i + 1).strip()}
    before = [i for i, box in boxes.items() if box[2] < span.left + tolerance and box[0] < span.left]
    after = [i for i, box in boxes.items() if box[0] > span.right - tolerance and box[0] >= span.left]
    if not (before and after and before + after == list(boxes)):
        return False
    head = replace(host, text=text.get_text(host.start, before[-1] + 1), end=before[-1] + 1, right=boxes[before[-1]][2])
    tail = replace(
        host, text=text.get_text(after[0], host.end), start=after[0], left=boxes[after[0]][0], separator="\n"
    )
    row[index : index + 1] = [head, moved, tail]
    return True
