"""Groups the characters of a PDF page into spans: runs of one style on one baseline.

Coordinates are in points, in the frame where most of the page's text is upright, with y increasing up the page.
"""

import ctypes
import math
import re
import struct
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as raw

from evisum.readers import pdf_calls
from evisum.readers.symbols import decode_symbols

CELL_GAP = 0.9  # In font sizes. A wider gap starts a new span.
_SKIPPED = "\uffff"  # Replaces a character that was merged into another, which keeps PDFium's indices valid.
_LINE = re.compile(r"[^\r\n\x02]+\x02?")  # PDFium returns U+0002 for a hyphen and the line break after it.
_WORD = re.compile(r"[^\s\uffff]\S*")
_TOKEN = re.compile(r"[^\W\d]+|\d+|[\ud800-\udbff].|[^\s\uffff]")
# Spacing accents and TeX's negation slash, and their combining forms.
_ACCENTS = {accent: unicodedata.normalize("NFKD", accent)[-1] for accent in "´˜¯˘˙¨˚˝¸˛\u0338"}
_ACCENTS |= {"`": "\u0300", "^": "\u0302", "ˆ": "\u0302", "~": "\u0303", "ˇ": "\u030c"}
_SPECIAL = re.compile(f"[\0-\x08\x0e-\x1b\xad\uf020-\uf0ff\ufffe\uffff{re.escape(''.join(_ACCENTS))}]")
_PRESENTATION_FORM = re.compile("[\ufb00-\ufb06\U0001d400-\U0001d7ff]")  # Ligatures and mathematical italics.
_LAST_DIGIT = re.compile("[0-9](?![0-9])")
_BOLD_FONT = re.compile(rb"bold|black|heavy|demi|-medi$|(?:cm|sf)(?:ss)?bx", re.IGNORECASE)
_SYMBOL_FONT = re.compile(rb"symbol|wingdings(?![ -]?\d)", re.IGNORECASE)
_MAX_FONT_NAME_BYTES = ctypes.c_ulong(256)
_INVISIBLE_MODES = (raw.FPDF_TEXTRENDERMODE_INVISIBLE, raw.FPDF_TEXTRENDERMODE_CLIP)

type Box = tuple[float, float, float, float]  # Left, bottom, right, top.
type Color = tuple[int, int, int]


class Style(NamedTuple):
    size: float
    angle: int = 0  # In degrees, counterclockwise. Zero for text that is upright or slightly skewed.
    is_bold: bool = False
    color: Color | None = (0, 0, 0)  # As it appears on white. None for text that is not painted.


@dataclass(slots=True)
class Span:
    text: str
    left: float
    right: float
    baseline: float
    style: Style
    start: int  # The range of PDFium's character indices.
    end: int
    separator: str = ""  # Before the span: "", a space, or "\n" where PDFium breaks the line.
    is_omitted: bool = False


def find_dominant_size(spans: Iterable[Span], default: float) -> float:
    """Returns the font size of the most characters in `spans`, or `default` if `spans` is empty."""
    character_counts = Counter[float]()
    for span in spans:
        character_counts[span.style.size] += len(span.text)
    return max(character_counts, key=character_counts.__getitem__, default=default)


def rotate_box(box: Box, quarter_turns: int) -> Box:
    """Returns `box` after `quarter_turns` clockwise rotations about the origin."""
    for _ in range(quarter_turns):
        box = (box[1], -box[2], box[3], -box[0])
    return box


def detect_quarter_turns(text_page: pdfium.PdfTextPage) -> int:
    """Returns how many clockwise quarter turns make most of the text upright, from a sample of characters."""
    count, matrix, turns = text_page.count_chars(), raw.FS_MATRIX(), Counter[int]()
    for index in range(0, count, count // 16 + 1):
        if not raw.FPDFText_IsGenerated(text_page.raw, index):
            raw.FPDFText_GetMatrix(text_page.raw, index, matrix)
            turns[
                round(_compute_angle(matrix.a, matrix.b, raw.FPDFText_GetFontSize(text_page.raw, index)) / 90) % 4
            ] += 1
    return max(range(4), key=turns.__getitem__)


def _compute_angle(x: float, y: float, font_size: float) -> float:
    """Returns the direction of the baseline vector (`x`, `y`) in degrees. A negative `font_size` reverses it."""
    return math.degrees(math.atan2(y, x)) + 180 * (font_size < 0)


@lru_cache(maxsize=256)
def _blend_with_white(rgba: bytes) -> Color | None:
    """Returns how the color in `rgba`, four C unsigned ints, appears on white, or None if it is transparent."""
    *channels, alpha = struct.unpack("4I", rgba)
    red, green, blue = (255 - (255 - channel) * alpha // 255 for channel in channels)
    return (red, green, blue) if alpha else None


@lru_cache(maxsize=1024)
def _build_style(matrix: bytes, font_size: float, font_name: bytes, color: Color | None, quarter_turns: int) -> Style:
    """Returns the style of text whose `matrix` has the linear part a, b, c, d, as four C floats."""
    a, b, c, d = struct.unpack("4f", matrix)
    # The scale perpendicular to the baseline, which a synthetic italic's shear does not change.
    size = abs(font_size * (a * d - b * c)) / (math.hypot(a, b) or 1)
    angle = round(_compute_angle(a, b, font_size) - 90 * quarter_turns + 180) % 360 - 180
    is_bold = _BOLD_FONT.search(font_name) is not None
    return Style(round(size, 2) or 0.01, angle if abs(angle) > 10 else 0, is_bold, color)


class PageText:
    """The characters of a page and their geometry. Calls into PDFium dominate the time, so few are made per word."""

    def __init__(self, text_page: pdfium.PdfTextPage, quarter_turns: int, is_all_filled: bool) -> None:
        """`is_all_filled` tells that all of the page's text has the default rendering mode."""
        self._handle, self._quarter_turns, self._is_all_filled = text_page.raw, quarter_turns, is_all_filled
        self._rectangle, self._matrix = raw.FS_RECTF(), raw.FS_MATRIX()
        self._rectangle_pointer, self._matrix_pointer = ctypes.byref(self._rectangle), ctypes.byref(self._matrix)
        self._coordinates = (ctypes.c_double * 4)()
        self._coordinate_pointers = [ctypes.byref(self._coordinates, 8 * index) for index in range(4)]
        self._channels = (ctypes.c_uint * 4)()
        self._channel_pointers = [ctypes.byref(self._channels, 4 * index) for index in range(4)]
        self._font_name = ctypes.create_string_buffer(_MAX_FONT_NAME_BYTES.value)
        self._characters = self._read_characters(text_page.count_chars())
        # Chromium draws each glyph as an object, so comparing objects would save no calls.
        self._has_glyph_objects = raw.FPDFPage_CountObjects(text_page.page) > len(self._characters) / 4
        self._glyphs = self._characters.copy()  # The text of each character.
        for match in _SPECIAL.finditer("".join(self._characters)):
            self._decode_character(match.start())

    def get_text(self, start: int, end: int) -> str:
        text = "".join(self._glyphs[start:end])
        if text.isascii():
            return text
        text = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
        return _PRESENTATION_FORM.sub(lambda form: unicodedata.normalize("NFKC", form[0]), text)

    def get_box(self, index: int) -> Box:
        """Returns the box of a character's advance width, and of its font's ascent and descent."""
        pdf_calls.get_loose_char_box(self._handle, index, self._rectangle_pointer)
        rectangle = self._rectangle
        box = (rectangle.left, rectangle.bottom, rectangle.right, rectangle.top)
        return rotate_box(box, self._quarter_turns) if self._quarter_turns else box

    def extract_spans(self) -> list[Span]:
        characters = "".join(self._characters)
        spans: list[Span] = []
        for line in _LINE.finditer(characters):
            self._append_line(spans, characters, *line.span())
        spans = [
            part
            for span in spans
            for part in (
                self._split_scripts(span, characters) if self._has_script_glyphs(span, characters) else (span,)
            )
        ]
        for span in spans:
            span.text = self.get_text(span.start, span.end)
        return spans

    def _has_script_glyphs(self, span: Span, characters: str) -> bool:
        """Tells whether `span` has OpenType's superscript or subscript digits, which differ only in their outlines."""
        if span.style.color and not span.style.angle:
            for digit in _LAST_DIGIT.finditer(characters, span.start, span.end):
                if self._measure_shift(digit.start(), span):
                    return True
        return False

    def _split_scripts(self, span: Span, characters: str) -> Iterator[Span]:
        size = span.style.size
        shifts = [
            self._measure_shift(index, span) if characters[index] in "0123456789+-−–" else 0
            for index in range(span.start, span.end)
        ]
        for index in range(1, len(shifts) - 1):
            if characters[span.start + index] == "," and shifts[index - 1] == shifts[index + 1]:
                shifts[index] = shifts[index - 1]
        end = span.start
        for shift, group in groupby(shifts):
            start, end = end, end + len(list(group))
            if words := list(_WORD.finditer(characters, start, end)):
                first, stop = words[0].start(), words[-1].end()
                separator = span.separator if first == span.start else " " * characters[first - 1].isspace()
                style = span.style._replace(size=0.65 * size) if shift else span.style
                left, right = self.get_box(first)[0], self.get_box(stop - 1)[2]
                yield Span("", left, right, span.baseline + shift * size, style, first, stop, separator)

    def _measure_shift(self, index: int, span: Span) -> float:
        """Returns how far, in font sizes, the outline of a small digit or sign is raised in `span`; otherwise 0."""
        pdf_calls.get_char_box(self._handle, index, *self._coordinate_pointers)
        left, right, bottom, top = self._coordinates[:]
        _, low, _, high = rotate_box((left, bottom, right, top), self._quarter_turns)
        if not 0 < high - low < 0.52 * span.style.size:
            return 0
        center = ((low + high) / 2 - span.baseline) / span.style.size
        return 0.35 if 0.4 < center < 0.9 else -0.15 if -0.2 < center < 0.14 else 0

    def _append_line(self, spans: list[Span], characters: str, line_start: int, line_end: int) -> None:
        """Appends the spans of one of PDFium's lines. The style is read only where the box or the paint changes."""
        span, extent = None, None
        color: Color | None = None
        for start, end, (left, bottom, right, top), is_new_object in self._measure_tokens(
            characters, line_start, line_end
        ):
            if span is None or is_new_object:
                previous_color, color = color, self._get_color(start)
                if span is None or extent != (bottom, top) or color != previous_color:
                    style, baseline = self._read_style(start, color, top - bottom)
                    is_same_style = span is not None and style == span.style
                    if span and is_same_style and not style.angle:
                        is_same_style = abs(baseline - span.baseline) < 0.05 * style.size
                extent = (bottom, top)
            if span and is_same_style and (left - span.right < CELL_GAP * style.size or style.angle):
                span.end = end
                if right > span.right:
                    span.right = right
                elif left < span.left:  # Right-to-left text.
                    span.left = left
            else:
                separator = " " * bool(characters[span.end : start].strip(_SKIPPED)) if span else "\n"
                spans.append(span := Span("", left, right, baseline, style, start, end, separator))
                is_same_style = True

    def _measure_tokens(self, characters: str, start: int, end: int) -> Iterator[tuple[int, int, Box, bool]]:
        """Yields the range and the box of each token, and whether it may be in another text object than the last.

        A token whose ends differ in height is yielded by character.
        """
        get_box, get_object, handle = self.get_box, pdf_calls.get_text_object, self._handle
        last_object = get_object(handle, start + len(characters[start:end].rstrip()) - 1)
        is_uniform = last_object == get_object(handle, start)
        is_glyph_by_glyph = not is_uniform and self._has_glyph_objects
        text_object, is_new_object = 0, not is_uniform
        for token in (_WORD if is_uniform else _TOKEN).finditer(characters, start, end):
            first, stop = token.span()
            box = get_box(first)
            if not (is_uniform or is_glyph_by_glyph):
                previous_object, text_object = text_object, get_object(handle, stop - 1)
                is_new_object = text_object != previous_object
            if stop - first == 1:
                yield first, stop, box, is_new_object
                continue
            last_box = get_box(stop - 1)
            if not is_new_object or last_box[1] == box[1] or last_box[3] == box[3]:
                if last_box[0] < box[0]:
                    box, last_box = last_box, box
                yield first, stop, (box[0], box[1], last_box[2], box[3]), is_new_object
            else:
                yield from ((index, index + 1, get_box(index), True) for index in range(first, stop))

    def _get_color(self, index: int) -> Color | None:
        get_color = pdf_calls.get_fill_color
        if not self._is_all_filled:
            mode = pdf_calls.get_render_mode(pdf_calls.get_text_object(self._handle, index))
            if mode in _INVISIBLE_MODES:
                return None
            if mode == raw.FPDF_TEXTRENDERMODE_STROKE:
                get_color = pdf_calls.get_stroke_color
        if not get_color(self._handle, index, *self._channel_pointers):
            return (0, 0, 0)
        return _blend_with_white(bytes(self._channels))

    def _read_style(self, index: int, color: Color | None, height: float) -> tuple[Style, float]:
        """Returns the style and the baseline of the character at `index`, whose box is `height` tall."""
        handle, (x_pointer, y_pointer, _, _) = self._handle, self._coordinate_pointers
        pdf_calls.get_matrix(handle, index, self._matrix_pointer)
        pdf_calls.get_char_origin(handle, index, x_pointer, y_pointer)
        font_size, font_name = pdf_calls.get_font_size(handle, index), self._get_font_name(index)
        style = _build_style(bytes(self._matrix)[:16], font_size, font_name, color, self._quarter_turns)
        if style.size < height / 6:  # A Type 3 font's own matrix sets its size.
            style = style._replace(size=round(height, 2))
        x, y = self._coordinates[:2]
        return style, (y, -x, -y, x)[self._quarter_turns]

    def _get_font_name(self, index: int) -> bytes:
        length = pdf_calls.get_font_info(self._handle, index, self._font_name, _MAX_FONT_NAME_BYTES, None)
        return self._font_name.value if 0 < length <= _MAX_FONT_NAME_BYTES.value else b""

    def _read_characters(self, count: int) -> list[str]:
        buffer = (ctypes.c_ushort * (count + 1))()
        if raw.FPDFText_GetText(self._handle, 0, count, buffer) == count + 1:
            return list(
                np.frombuffer(buffer, np.uint16, count).astype("<u4").tobytes().decode("utf-32-le", "surrogatepass")
            )
        # The page's string omits control characters, so its indices are not those of the geometry.
        codes = (pdf_calls.get_unicode(self._handle, index) for index in range(count))
        return [chr(code) if code <= 0x10FFFF else "\ufffd" for code in codes]

    def _decode_character(self, index: int) -> None:
        """Sets the text of a detached accent, a hyphen, a symbol, or a character with no mapping."""
        character = self._characters[index]
        if character in _ACCENTS:
            self._attach_accent(index)
        elif raw.FPDFText_IsHyphen(self._handle, index) == 1:
            self._characters[index], self._glyphs[index] = "\x02", "-"
        elif character == "\xad":  # Many fonts map their hyphen or minus sign to the soft hyphen.
            left, _, right, _ = self.get_box(index)
            self._glyphs[index] = "-" * (right - left > 0.5)
        elif "\uf020" <= character <= "\uf0ff":
            font = _SYMBOL_FONT.search(self._get_font_name(index))
            if font and (symbol := decode_symbols(character, font[0].decode())) != "\ufffd":
                self._glyphs[index] = symbol
        else:
            self._characters[index] = self._glyphs[index] = "\ufffd"

    def _attach_accent(self, index: int) -> None:
        """Combines the accent at `index` with the neighboring character that it overprints, if there is one."""
        mark = _ACCENTS[self._characters[index]]
        left, bottom, right, top = self.get_box(index)
        for step in (1, -1):
            nearby = range(index + step, min(max(index + 4 * step, -1), len(self._characters)), step)
            base = next((other for other in nearby if not self._characters[other].isspace()), None)
            if base is None or not (self._characters[base].isalpha() or mark == "\u0338"):
                continue
            box = self.get_box(base)
            if box[0] < (left + right) / 2 < box[2] and abs(bottom - box[1]) < 0.6 * (top - bottom):
                self._glyphs[base] = unicodedata.normalize("NFC", self._glyphs[base].replace("ı", "i") + mark)
                for skipped in range(index, base, step):
                    if skipped == index or raw.FPDFText_IsGenerated(self._handle, skipped):
                        self._characters[skipped], self._glyphs[skipped] = _SKIPPED, ""
                return
