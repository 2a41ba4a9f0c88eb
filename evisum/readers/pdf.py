"""Reads the text of a PDF as typed blocks, with the offset of each page."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import cache
from typing import NamedTuple

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from evisum.documents import MAX_CHARACTERS, Document
from evisum.readers.blocks import counted
from evisum.readers.layout import build_blocks, count_words
from evisum.readers.pdf_artifacts import remove_line_numbers, remove_running_lines, remove_watermarks
from evisum.readers.pdf_graphics import Graphics, extract_graphics, merge_fractions, omit_hidden_spans, omit_struck_text
from evisum.readers.pdf_lines import build_lines
from evisum.readers.pdf_order import restore_inline_order
from evisum.readers.pdf_spans import Box, PageText, Span, detect_quarter_turns
from evisum_core.errors import InputError

_STAMP_CHARACTERS = 100  # A scan may carry a page number or a scanner's name as text.


class _Page(NamedTuple):
    spans: list[Span]
    box: Box
    is_picture: bool


def read_pdf(data: bytes, label: str) -> Document:
    try:
        with closing(pdfium.PdfDocument(data)) as pdf:
            pages = list(_extract_pages(pdf, label))
            has_form = pdf.get_formtype() != raw.FORMTYPE_NONE
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise InputError(f"{label} is encrypted; save a copy with no password") from error
        raise InputError(f"{label} is damaged, or is not a PDF") from error
    scans = [str(number) for number, page in enumerate(pages, 1) if page.is_picture]
    spans, watermark_count = remove_watermarks([page.spans for page in pages])
    spans, line_number_count = remove_line_numbers(spans)
    get_word_counts = cache(lambda: count_words(span.text for page in spans for span in page))
    lines = [build_lines(page, get_word_counts) for page in spans]
    bodies = remove_running_lines(lines, [page.box for page in pages])
    if not any(bodies) and not scans:
        bodies = lines
    omitted_count = sum(len(span.text.split()) for page in spans for span in page if span.is_omitted)
    if not any(bodies):
        if scans:
            raise InputError(f"{label} is scanned, and has no text; run OCR on it")
        raise InputError(f"{label} is empty{', apart from hidden or struck text' * bool(omitted_count)}")
    text, blocks, page_starts = build_blocks(bodies)
    warnings = []
    if scans:
        numbers = ", ".join(scans[:10]) + ", ..." * (len(scans) > 10)
        warnings.append(f"Scans or pictures were not read on {counted(len(scans), 'page')}: {numbers}.")
    if running_count := sum(map(len, lines)) - sum(map(len, bodies)):
        warnings.append(f"Left out: {counted(running_count, 'line')} of running headers, footers and page numbers.")
    if line_number_count:
        warnings.append(f"Left out: {counted(line_number_count, 'line number')} in the margin.")
    if watermark_count:
        warnings.append(f"Left out: a watermark or stamp on {counted(watermark_count, 'page')}.")
    if omitted_count:
        warnings.append(f"Left out: {counted(omitted_count, 'word')} of hidden or struck text.")
    if unmapped_count := text.count("\ufffd"):
        warnings.append(f"The PDF's fonts give no meaning to {counted(unmapped_count, 'character')}.")
    if has_form:
        warnings.append("Left out: the entries of form fields.")
    return Document(label, text, page_starts=page_starts, warnings=warnings, blocks=blocks)


def _extract_pages(pdf: pdfium.PdfDocument, label: str) -> Iterator[_Page]:
    character_count = 0
    for page in pdf:
        with closing(page):
            text_page = page.get_textpage()
            if (character_count := character_count + text_page.count_chars()) > MAX_CHARACTERS:
                raise InputError(f"{label} has more than {MAX_CHARACTERS:,} characters, which is the limit")
            quarter_turns = detect_quarter_turns(text_page)
            if page.get_rotation() != 90 * quarter_turns:  # PDFium orders each line from left to right as displayed.
                page.set_rotation(90 * quarter_turns)
                text_page = page.get_textpage()
            graphics = extract_graphics(page, quarter_turns)
            text = PageText(text_page, quarter_turns, is_all_filled=not graphics.text_modes)
            spans = text.extract_spans()
            omit_hidden_spans(spans, graphics, page)
            if graphics.rules:
                spans = merge_fractions(omit_struck_text(spans, graphics.rules, text), graphics.rules)
            spans = restore_inline_order(spans, text)
            yield _Page(spans, graphics.page_box, _is_picture(page, spans, graphics))


def _is_picture(page: pdfium.PdfPage, spans: Sequence[Span], graphics: Graphics) -> bool:
    if sum(len(span.text) for span in spans) > _STAMP_CHARACTERS:
        return False
    if not spans:
        return bool(graphics.images) or raw.FPDFPage_CountObjects(page) > _STAMP_CHARACTERS
    return sum(map(_compute_area, graphics.images)) > _compute_area(graphics.page_box) / 2


def _compute_area(box: Box) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])
