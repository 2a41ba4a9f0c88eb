"""Applies what a PDF page's graphics do to its text: hiding it, striking it out, and drawing fraction bars."""

import ctypes
import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress, groupby, repeat
from typing import Any, NamedTuple

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from evisum.readers import pdf_calls
from evisum.readers.inline import group_operand
from evisum.readers.pdf_spans import Box, Color, PageText, Span, find_dominant_size, rotate_box

_MAX_RULE_HEIGHT = 3.5  # In points, as PDFium bounds a stroke.
_MAX_HIDDEN_SIZE = 1.5  # In points.
_MIN_CONTRAST = 8  # Out of 255.
_MAX_CANDIDATES = 200  # How many shapes are compared with one span, which keeps the time linear.
_MAX_BITMAP_SIDE = 1600  # In pixels.
_WHITE = (255, 255, 255)


class Graphics(NamedTuple):
    page_box: Box
    rules: list[Box]  # Thin horizontal paths, from the lowest up.
    fills: list[tuple[Box, Color]]  # In painting order.
    images: list[Box]
    text_modes: set[int]  # The rendering modes in use, apart from the default.


def extract_graphics(page: pdfium.PdfPage, quarter_turns: int) -> Graphics:
    graphics = Graphics(rotate_box(page.get_bbox(), quarter_turns), [], [], [], set())
    fill_mode, is_stroked, channels = ctypes.c_int(), ctypes.c_int(), [ctypes.c_uint() for _ in range(4)]
    for handle, kind, box in _walk_objects(page.raw, None, graphics.text_modes):
        left, bottom, right, top = box = rotate_box(box, quarter_turns)
        if kind == raw.FPDF_PAGEOBJ_IMAGE:
            graphics.images.append(box)
        elif top - bottom < min(_MAX_RULE_HEIGHT, right - left):
            graphics.rules.append(box)
        elif (
            right - left > _MAX_RULE_HEIGHT
            and raw.FPDFPath_GetDrawMode(handle, fill_mode, is_stroked)
            and fill_mode.value
            and raw.FPDFPageObj_GetFillColor(handle, *channels)
            and channels[3].value
        ):
            graphics.fills.append((box, (channels[0].value, channels[1].value, channels[2].value)))
    graphics.rules.sort(key=_get_center_y)
    return graphics


def omit_hidden_spans(spans: Sequence[Span], graphics: Graphics, page: pdfium.PdfPage) -> None:
    """Sets `is_omitted` on the spans that are off the page, microscopic, unpainted, or in their background's color.

    Unpainted text is kept over an image or other marks, and on a page with no other text: it is an OCR layer.
    """
    min_size = min(_MAX_HIDDEN_SIZE, find_dominant_size(spans, 0) / 4)
    has_painted_text = any(span.style.color for span in spans)
    fills, images = graphics.fills[-_MAX_CANDIDATES:][::-1], graphics.images[-_MAX_CANDIDATES:]
    backgrounds = {_WHITE, *(color for _, color in fills)}
    colors = {span.style.color for span in spans}
    faint_colors = {color for color in colors if not color or any(_is_similar(color, other) for other in backgrounds)}
    left, bottom, right, top = graphics.page_box
    suspects = []
    visible_baseline = math.inf
    for span in spans:
        size, color = span.style.size, span.style.color
        if span.right > left and span.left < right and bottom - size < span.baseline < top + size:
            visible_baseline = span.baseline
        is_on_page = abs(span.baseline - visible_baseline) < size  # Or it continues a line that overflows the page.
        if size < min_size or not (is_on_page or span.style.angle):
            span.is_omitted = True
        elif color in faint_colors and not span.style.angle and not any(_contains(box, span) for box in images):
            background = next((fill for box, fill in fills if _contains(box, span)), _WHITE)
            if _is_similar(color, background) if color else has_painted_text:
                suspects.append(span)
    if suspects:
        _omit_blank_spans(suspects, graphics.page_box, page)
        legible = [span for span in spans if span.style.color not in faint_colors and not span.style.angle]
        _omit_overprinted_spans([span for span in suspects if not span.is_omitted], legible)


def omit_struck_text(spans: Sequence[Span], rules: Sequence[Box], text: PageText) -> list[Span]:
    """Returns `spans`, split where a line through their characters starts or ends, with those parts omitted."""
    centers = list(map(_get_center_y, rules))
    result: list[Span] = []
    for _, group in groupby(spans, lambda span: round(span.baseline)):
        row = list(group)
        size = max(span.style.size for span in row)
        first, last = (bisect_left(centers, row[0].baseline + height * size) for height in (0.12, 0.48))
        strikes = [rule for rule in rules[first : min(last, first + _MAX_CANDIDATES)] if _is_strike(rule, row, size)]
        for span in row:
            result.extend(_split_struck_span(span, strikes, text) if strikes and not span.style.angle else [span])
    return result


def merge_fractions(spans: Sequence[Span], rules: Sequence[Box]) -> list[Span]:
    """Returns `spans` with each numerator and denominator around a fraction bar replaced by one span, as "1/4"."""
    centers = list(map(_get_center_y, rules))
    result: list[Span] = []
    for index, lower in enumerate(spans):
        size = lower.style.size
        if result and 0.7 * size < (upper := result[-1]).baseline - lower.baseline < 1.7 * size:
            left, right = min(upper.left, lower.left), max(upper.right, lower.right)
            is_centered = abs(upper.left + upper.right - lower.left - lower.right) < 0.4 * size
            neighbor = is_centered and next(
                (
                    other
                    for other in (*result[-2:-1], *spans[index + 1 : index + 2])
                    if lower.baseline + 0.2 * size < other.baseline < upper.baseline - 0.2 * size
                    and max(other.left - right, left - other.right) < size
                ),
                None,
            )
            first, last = bisect_left(centers, lower.baseline), bisect_right(centers, upper.baseline)
            bars = rules[first : min(last, first + _MAX_CANDIDATES)]
            if neighbor and any(abs(bar[0] - left) + abs(bar[2] - right) < size for bar in bars):
                is_mixed_number = len(result) > 1 and result[-2].text[-1:].isdigit()
                fraction = " " * is_mixed_number + f"{group_operand(upper.text)}/{group_operand(lower.text)}"
                result[-1] = replace(
                    upper, text=fraction, left=left, right=right, baseline=neighbor.baseline, style=neighbor.style
                )
                continue
        result.append(lower)
    return result


def _walk_objects(parent: Any, matrix: pdfium.PdfMatrix | None, text_modes: set[int]) -> Iterator[tuple[Any, int, Box]]:
    """Yields the paths and images of a page (`matrix` is None) or of a form, with their types and page boxes.

    Adds the rendering modes of its text, other than the default, to `text_modes`.
    """
    is_page = matrix is None
    count = (raw.FPDFPage_CountObjects if is_page else raw.FPDFFormObj_CountObjects)(parent)
    get_object = raw.FPDFPage_GetObject if is_page else raw.FPDFFormObj_GetObject
    get_address = pdf_calls.get_page_object if is_page else get_object
    left, bottom, right, top = (ctypes.c_float() for _ in range(4))
    modes = list(map(pdf_calls.get_render_mode, map(get_address, repeat(parent), range(count))))
    for index, mode in compress(enumerate(modes), modes):  # The default mode is 0.
        if mode != raw.FPDF_TEXTRENDERMODE_UNKNOWN:
            text_modes.add(mode)
        elif (kind := raw.FPDFPageObj_GetType(handle := get_object(parent, index))) == raw.FPDF_PAGEOBJ_FORM:
            raw.FPDFPageObj_GetMatrix(handle, form_matrix := raw.FS_MATRIX())
            inner = pdfium.PdfMatrix.from_raw(form_matrix)
            yield from _walk_objects(handle, inner if matrix is None else inner.multiply(matrix), text_modes)
        elif kind != raw.FPDF_PAGEOBJ_SHADING and raw.FPDFPageObj_GetBounds(handle, left, bottom, right, top):
            box = (left.value, bottom.value, right.value, top.value)
            yield handle, kind, box if matrix is None else matrix.on_rect(*box)


def _omit_blank_spans(spans: Sequence[Span], page_box: Box, page: pdfium.PdfPage) -> None:
    """Renders `page`, and omits the `spans` whose area has one color. Geometry misses gradients and outlined glyphs."""
    left, bottom, right, top = page_box
    scale = min(1.5, _MAX_BITMAP_SIDE / max(right - left, top - bottom))
    padding = 4 / scale
    crop_bottom = max(min(span.baseline for span in spans) - padding - bottom, 0)
    crop_top = max(top - max(span.baseline + span.style.size for span in spans) - padding, 0)
    if min(right - left, top - bottom - crop_bottom - crop_top) < padding:
        return
    crop = (0, crop_bottom, 0, crop_top)
    pixels = page.render(scale=scale, crop=crop, draw_annots=False, may_draw_forms=False).to_numpy()
    top -= math.ceil(crop_top * scale) / scale
    for span in spans:
        size = span.style.size
        inset = min(0.15 * size, (span.right - span.left) / 4)  # A neighboring glyph may overhang.
        rows = (top - span.baseline - 0.6 * size, top - span.baseline)
        columns = (span.left + inset - left, span.right - inset - left)
        area = pixels[tuple(slice(max(int(a * scale), 0), max(int(b * scale) + 1, 0)) for a, b in (rows, columns))]
        if area.size:
            span.is_omitted = bool((area.max((0, 1)) - area.min((0, 1))).max() < _MIN_CONTRAST)


def _omit_overprinted_spans(spans: Sequence[Span], legible: Sequence[Span]) -> None:
    """Omits the `spans` whose center is under one of the `legible` spans, which explains the marks in their area."""
    boxes = sorted(
        (
            (span.left, span.baseline - span.style.size / 4, span.right, span.baseline + span.style.size)
            for span in legible
        ),
        key=_get_center_y,
    )
    for span in spans:
        first = bisect_left(boxes, span.baseline - span.style.size, key=_get_center_y)
        span.is_omitted = any(_contains(box, span) for box in boxes[first : first + _MAX_CANDIDATES])


def _is_strike(rule: Box, row: Sequence[Span], size: float) -> bool:
    """Tells whether `rule` starts and ends on the text of `row`, unlike a grid line or a leader."""
    return all(any(span.left - size < x < span.right + size for span in row) for x in (rule[0], rule[2]))


def _split_struck_span(span: Span, strikes: Sequence[Box], text: PageText) -> Iterator[Span]:
    strikes = [strike for strike in strikes if strike[0] < span.right and span.left < strike[2]]
    if not strikes:
        yield span
        return
    groups: list[Span] = []
    separator = span.separator
    for index in range(span.start, span.end):
        if not (glyph := text.get_text(index, index + 1)).strip():
            separator = " " if glyph else separator
            continue
        left, bottom, right, top = text.get_box(index)
        is_omitted = span.is_omitted or any(
            strike[0] < (left + right) / 2 < strike[2] and _get_center_y(strike) > bottom + (top - bottom) / 4
            for strike in strikes
        )
        if groups and groups[-1].is_omitted == is_omitted:
            groups[-1].end, groups[-1].right = index + 1, right
        else:
            groups.append(Span("", left, right, span.baseline, span.style, index, index + 1, separator, is_omitted))
        separator = ""
    for group in groups:
        yield replace(group, text=text.get_text(group.start, group.end))


def _get_center_y(box: Box) -> float:
    return (box[1] + box[3]) / 2


def _contains(box: Box, span: Span) -> bool:
    return box[0] < (span.left + span.right) / 2 < box[2] and box[1] < span.baseline + span.style.size / 3 < box[3]


def _is_similar(color: Color, other: Color) -> bool:
    return all(abs(a - b) < _MIN_CONTRAST for a, b in zip(color, other, strict=True))
