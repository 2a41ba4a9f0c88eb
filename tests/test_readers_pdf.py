import textwrap
from bisect import bisect_right

import pytest

from evisum_core.text import sentence_texts
from tests.pdf_support import build_pdf, draw_helvetica
from tests.reader_support import ARTICLE, PARAGRAPHS, SCAN


@pytest.mark.parametrize(("width", "height", "columns"), [(90, 7, 1), (60, 11, 1), (45, 9, 2)])
def test_pdf_sentences_run_over_lines_columns_and_pages(read, width, height, columns):
    lines = [line for text in PARAGRAPHS for line in [*textwrap.wrap(text, width), ""]]
    parts = [lines[start : start + height] for start in range(0, len(lines), height)]
    pages = [parts[start : start + columns] for start in range(0, len(parts), columns)]
    drawings = [
        draw_helvetica(["The Valley Post"], y=760)
        + "".join(draw_helvetica(part, x=72 + 240 * column) for column, part in enumerate(page))
        + draw_helvetica([f"Page {number}"], y=40)
        for number, page in enumerate(pages, 1)
    ]
    (document,) = read("a.pdf", build_pdf(*drawings))
    assert sentence_texts(document.text) == sentence_texts(ARTICLE)
    ends = [*document.page_starts[1:], None]
    found = [document.text[start:end].split() for start, end in zip(document.page_starts, ends, strict=True)]
    assert ["".join(words) for words in found] == ["".join("".join(sum(page, [])).split()) for page in pages]
    assert document.warnings == [f"Left out: {2 * len(pages)} lines of running headers, footers and page numbers."]


def test_pdf_blocks_hyphens_footnotes_and_scans(read):
    opening = ["The second-hand carriages that the regional trans-", "port authority bought are good, though second-"]
    opening += ["hand stock was not what the town had asked for.", "The first of them is expected to reach the town of"]
    first = (
        draw_helvetica(["Night trains"], y=720, size=16)
        + draw_helvetica(opening)
        + draw_helvetica(["1 A note."], y=60, size=7)
    )
    second = draw_helvetica(["Kelby in May.", "• Seats", "• Cabins"])
    (document,) = read("a.pdf", build_pdf(first, second, SCAN, "", draw_helvetica(["The end."])))
    assert sentence_texts(document.text) == [
        "Night trains",
        "The second-hand carriages that the regional transport authority bought are good, though second-hand stock "
        "was not what the town had asked for.",
        *("1 A note.", "The first of them is expected to reach the town of Kelby in May."),
        *("• Seats", "• Cabins", "The end."),
    ]
    pages = [bisect_right(document.page_starts, document.text.index(word)) for word in ("note", "Kelby", "end")]
    assert pages == [1, 2, 5]
    assert document.warnings == ["Scans or pictures were not read on 1 page: 3."]


def test_pdf_table_rows_stay_apart(read):
    rows = [("seat", "39 dollars"), ("cabin", "120 dollars")]
    page = "".join(
        draw_helvetica([a], y=700 - 12 * n) + draw_helvetica([b], x=300, y=700 - 12 * n)
        for n, (a, b) in enumerate(rows)
    )
    assert read("a.pdf", build_pdf(page))[0].text == "seat 39 dollars\n\ncabin 120 dollars"
