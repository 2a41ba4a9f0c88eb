"""The PDF reader on constructed pages: inline meaning, artifacts, hidden text and block kinds."""

import textwrap

import pytest

from evisum.blocks import SEPARATOR
from evisum.readers.pdf import read_pdf
from evisum_core.errors import InputError
from tests.pdf_support import build_pdf, draw_lines, draw_runs, draw_text
from tests.reader_support import READER_CASES, SCAN

FERRY = (
    "The ferry company at Orrin Sound will retire its oldest boat in June, after forty years on the island route. "
    "A new electric vessel will take over the morning crossings. The replacement carries 180 passengers and twelve "
    "cars, and it charges at the mainland pier between trips. The company says that fares will not change this year. "
    "Islanders had asked for a later evening sailing, and the new timetable adds one on Fridays. The old boat will be "
    "sold to a museum on the south coast. Crew members will spend six weeks in training before the first public trip. "
    "Nobody will lose a job, the harbor master said."
)
LINES = textwrap.wrap(FERRY, 62)
BODY = draw_lines(LINES)


def read_pages(*pages, **options):
    return read_pdf(build_pdf(*pages, **options), "a.pdf")


def read_case(name):
    return read_pdf((READER_CASES / name).read_bytes(), name)


def list_blocks(document):
    return [(block.kind, text) for block, text in zip(document.blocks, document.text.split(SEPARATOR), strict=True)]


def draw_script(text, rise=4):
    return f"/F 7 Tf {rise} Ts ({text}) Tj 0 Ts /F 10 Tf"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("superscript.pdf", "The tank holds 10⁶ litres. It leaked in March.[3] Repairs took a week."),
        ("accents.pdf", "The café in Zürich opens in May."),
        (
            "dash_break.pdf",
            "The harbor board has now withdrawn its safety order 2031–14–07 and replaced it with a rule for the "
            "island route.",
        ),
        *((name, FERRY) for name in ("drop_cap.pdf", "line_numbers.pdf", "rotated_180.pdf", "watermark.pdf")),
    ],
)
def test_case_text(name, expected):
    assert read_case(name).text == expected


def test_case_totals_are_not_a_footer():
    document = read_case("totals.pdf")
    expected = [f"The branch lost ${amount},000 this year." for amount in (120, 45, 980)]
    assert document.text.split(SEPARATOR)[1::2] == expected
    assert not document.warnings


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        (["It cost $40", draw_script("2"), " a day."], "It cost $40[2] a day."),
        (["The rate is 10", draw_script("-4"), " a day."], "The rate is 10⁻⁴ a day."),
        (["It holds H", draw_script("2", -2), "O and CO", draw_script("2", -2), "."], "It holds H₂O and CO₂."),
        (["It sank on the 1", draw_script("st"), " of May."], "It sank on the 1st of May."),
        (["It sank in 2031.", draw_script("12,13"), " We left."], "It sank in 2031.[12][13] We left."),
        (["It holds 10", "/F 10 Tf 4 Ts (6) Tj 0 Ts", " litres."], "It holds 10⁶ litres."),
        (["/O 10 Tf (It cost $40\xb2 for 10\xb3 of 23 boats.) Tj"], "It cost $40[2] for 10³ of 23 boats."),
        (["Room 10", "/F 7 Tf (6) Tj /F 10 Tf", " is shut."], "Room 106 is shut."),
        (["Take 50 ", "/S 10 Tf (m) Tj /F 10 Tf", "g."], "Take 50 µg."),
        (
            ["It is ", "/P 10 Tf (-) Tj /F 10 Tf", "20 for ", "/P 10 Tf (\\263) Tj /F 10 Tf", " 4."],
            "It is −20 for ≥ 4.",
        ),
        (["It is \xad20 degrees."], "It is -20 degrees."),
        (["/F 10 Tf [(Gar) (c) 600 (\xb8) (on, caf) (e) 600 (\xb4) (.)] TJ"], "Garçon, café."),
        (["The ", "2 Ts [(\xb4) 600] TJ 0 Ts (Ecole) Tj", " is shut."], "The École is shut."),
        (["Run `ls` in ~ann for x^2."], "Run `ls` in ~ann for x^2."),
    ],
)
def test_inline_text(runs, expected):
    assert read_pages(draw_runs(runs)).text.replace("μ", "µ") == expected


def test_inline_text_drawn_after_the_page():
    page = draw_text("It holds 10", 72, 700) + draw_text(". It is", 142.2, 700) + draw_text("full.", 214.2, 700)
    page += draw_lines(LINES, y=650) + draw_text("6", 138, 704, 7) + draw_text("not", 190.2, 700)
    assert read_pages(page + draw_text("2", 244.2, 704, 7)).text == f"It holds 10⁶. It is not full.[2]\n\n{FERRY}"


def test_stacked_fraction():
    page = draw_text("It took 2", 72, 700) + draw_text("1", 127, 704, 7) + draw_text("4", 127, 696.5, 7)
    page += "127 702.3 4.2 0.4 re f " + draw_text(" hours.", 132, 700)
    assert read_pages(page).text == "It took 2 1/4 hours."


@pytest.mark.parametrize(
    ("end", "start", "expected"),
    [
        ("pages 12–", "19 of", "pages 12–19 of"),
        ("the boat—", "an old", "the boat—an old"),
        ("the boat", "—an old", "the boat—an old"),
        ("the boat –", "an old", "the boat – an old"),
        ("order 12-", "19 of", "order 12-19 of"),
        ("boats and/", "or cars", "boats and/or cars"),
        ("the pre-", "and post-war", "the pre- and post-war"),
    ],
)
def test_punctuation_at_line_end(end, start, expected):
    head, tail = "The harbor board has now published and withdrawn", "report for the island."
    assert read_pages(draw_lines([f"{head} {end}", f"{start} {tail}"])).text == f"{head} {expected} {tail}"


@pytest.mark.parametrize(("rest", "expected"), [("fter", "After"), ("boat", "A boat")])
def test_drop_cap_drawn_last(rest, expected):
    lines = [
        f"{rest} will leave the pier on the island each morning,",
        "and the boat will return to it in the evening.",
    ]
    assert read_pages(draw_lines(lines, x=96) + draw_text("A", 72, 688, 32)).text.startswith(f"{expected} will leave")


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
@pytest.mark.parametrize("matrix", ["1 0 0 1 0 0", "0 1 -1 0 750 0", "-1 0 0 -1 612 792", "0 -1 1 0 -150 792"])
def test_rotated_page_and_content(rotation, matrix):
    page = "".join(
        draw_text(line[:20], 72, 700 - 12 * index) + draw_text(line[20:], 192, 700 - 12 * index)
        for index, line in enumerate(LINES)
    )
    page += draw_runs(["It holds 10", draw_script("6"), " litres."], y=500)
    assert read_pages(f"{matrix} cm {page}", rotation=rotation).text == f"{FERRY}\n\nIt holds 10⁶ litres."


@pytest.mark.parametrize(
    "watermark",
    [
        "q BT /F 60 Tf .8 .6 -.6 .8 150 500 Tm (DRAFT) Tj ET Q ",
        "q 0.8 g BT /F 9 Tf .8 -.6 .6 .8 150 700 Tm (Copy for Ann) Tj ET Q ",
        "q 0.8 g " + draw_text("DRAFT", 150, 300, 70) + "Q ",
        draw_text("DRAFT", 150, 670, 70),
        "BT /F 8 Tf 0 1 -1 0 30 300 Tm (Downloaded by Ann) Tj ET ",
    ],
)
def test_watermark_is_omitted(watermark):
    document = read_pages(*(draw_lines(part) + watermark for part in (LINES[:4], LINES[4:7], LINES[7:])))
    assert document.text == FERRY
    assert document.warnings == ["Left out: a watermark or stamp on 3 pages."]


def test_rotated_label_is_kept_outside_the_sentence():
    label = "BT /F 10 Tf 0 1 -1 0 60 300 Tm (Riders per day) Tj ET "
    texts = read_pages(draw_lines(LINES[:4]) + label, draw_lines(LINES[4:])).text.split(SEPARATOR)
    assert texts[1] == "Riders per day"
    assert f"{texts[0]} {texts[2]}" == FERRY and texts[0].endswith(".")


@pytest.mark.parametrize(("x", "step", "is_drawn_apart"), [(40, 1, True), (500, 1, False), (40, 3, False)])
def test_line_numbers_are_omitted(x, step, is_drawn_apart):
    numbers = [draw_text(str(97 + index), x, 700 - 12 * index) * (index % step == 0) for index in range(len(LINES))]
    lines = [draw_text(line, 72, 700 - 12 * index) for index, line in enumerate(LINES)]
    parts = numbers + lines if is_drawn_apart else [number + line for number, line in zip(numbers, lines, strict=True)]
    assert read_pages("".join(parts)).text == FERRY


@pytest.mark.parametrize(
    "rows",
    [
        ["Fares rise in May.", "Seats are free.", "Dogs travel on deck.", "Cars pay double."],
        ["deck seat                    39", "cabin with a window          120", "cabin with no window         90"] * 2,
        ["mix the flour and the butter well", "add the eggs and stir them slowly", "bake it for an hour or longer"],
    ],
)
def test_row_numbers_are_kept(rows):
    page = "".join(
        draw_text(str(n), 40, 700 - 12 * n) + draw_text(row, 72, 700 - 12 * n) for n, row in enumerate(rows, 1)
    )
    words = [word for number, row in enumerate(rows, 1) for word in (str(number), *row.split())]
    assert read_pages(page).text.split() == words


@pytest.mark.parametrize(
    ("template", "y", "is_kept"),
    [
        ("Total: ${amount}", 40, True),
        ("The branch lost {amount} staff.", 40, True),
        ("The motion was carried.", 120, True),
        ("Item {page} was approved.", 120, True),
        ("Status: approved", 500, True),
        ("Do not copy this report.", 40, False),
        ("Report 2031, page {page} of 3", 40, False),
        ("- {page} -", 130, False),
    ],
)
def test_repeated_last_line(template, y, is_kept):
    texts = [template.format(page=page, amount=amount) for page, amount in enumerate((120, 45, 980), 1)]
    document = read_pages(*(BODY + draw_text(text, 72, y) for text in texts))
    assert [text in document.text for text in texts] == [is_kept] * 3


@pytest.mark.parametrize("state", ["1 g", "3 Tr", "/Transparent gs", "/F 0.5 Tf"])
@pytest.mark.parametrize("reset", ["Q", "0 g 0 Tr /Opaque gs /F 10 Tf"], ids=["overprinted", "spaced"])
def test_hidden_text_is_omitted(state, reset):
    document = read_pages(draw_runs(["Tenants may ", f"q {state} (not ) Tj {reset}", "keep a dog."]))
    assert document.text == "Tenants may keep a dog."
    assert document.warnings == ["Left out: 1 word of hidden or struck text."]


def test_text_off_the_page_or_on_its_own_color_is_omitted():
    page = BODY + "60 390 300 30 re f " + draw_text("A redacted name.", 72, 400) + draw_text("A note.", 72, -80)
    assert read_pages(page).text == FERRY


def test_only_hidden_text_is_an_error():
    with pytest.raises(InputError, match="a.pdf is empty, apart from hidden or struck text"):
        read_pages("1 g " + BODY)


@pytest.mark.parametrize(
    "prefix",
    [
        "60 500 450 250 re f 1 g ",
        "q 300 w 60 650 m 550 650 l S Q 1 g ",
        f"{SCAN} 1 g ",
        f"{SCAN} 3 Tr ",
        f"3 Tr q 0 Tr {draw_text('7', 300, 40)} Q q 600 0 0 300 0 480 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI Q ",
        "3 Tr ",
        "1 g 1 Tr ",
    ],
    ids=["fill", "stroke", "image", "ocr", "ocr_with_stamp", "ocr_only", "outline"],
)
def test_legible_text_and_ocr_layers_are_kept(prefix):
    assert FERRY in read_pages(prefix + BODY).text


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("144 702.6 24 0.5 re f", "The rent is $750 a month."),
        ("0.5 w 144 703 m 168 703 l S", "The rent is $750 a month."),
        ("144 698.5 24 0.5 re f", "The rent is $900$750 a month."),
        ("20 702.6 500 0.5 re f", "The rent is $900$750 a month."),
    ],
    ids=["filled_strike", "stroked_strike", "underline", "grid_line"],
)
def test_struck_text(path, expected):
    assert read_pages(draw_text("The rent is $900$750 a month.", 72, 700) + path).text == expected


def test_struck_line_does_not_end_the_paragraph():
    lines = [LINES[0], "on a day that the board has yet to choose, or perhaps never", "In" + LINES[1][2:], *LINES[2:]]
    assert read_pages(draw_lines(lines) + "72 690.6 354 0.5 re f").text == FERRY.replace("in June", "In June")


def test_block_kinds():
    first = draw_text("The ferry report", 72, 750, 20) + draw_text("1 Summary", 72, 722, 14) + BODY
    first += draw_text("Fares", 72, 560, font="B") + draw_lines(["• Seats", "• Cabins"], y=540)
    first += draw_text("Table 1: Fares by class", 72, 500) + draw_lines(["Deck       39", "Cabin      120"], y=480)
    first += draw_runs([draw_script("1", 3).replace("7 Tf", "5 Tf"), "/F 8 Tf (Before tax.) Tj"], y=90)
    entries = ["[1] A. Marsh. Electric ferries. Orrin Press, 2031.", "[2] C. Gull. Charging at the pier. 2029."]
    second = draw_text("References", 72, 722, 14) + draw_lines(entries) + draw_text("Appendix", 72, 650, 14)
    second += draw_text("Marsh, who wrote in 2031, rebuilt the pier.", 72, 630)
    assert list_blocks(read_pages(first, second)) == [
        ("title", "The ferry report"),
        *(("heading", "1 Summary"), ("paragraph", FERRY)),
        *(("heading", "Fares"), ("list_item", "• Seats"), ("list_item", "• Cabins")),
        *(("caption", "Table 1: Fares by class"), ("table_row", "Deck 39"), ("table_row", "Cabin 120")),
        ("footnote", "[1] Before tax."),
        *(("heading", "References"), ("reference", entries[0]), ("reference", entries[1])),
        *(("heading", "Appendix"), ("paragraph", "Marsh, who wrote in 2031, rebuilt the pier.")),
    ]


@pytest.mark.parametrize(
    "drawing",
    [
        draw_text("Never board a moving boat.", 72, 540, font="B"),
        draw_text("Total due: $500", 72, 540, font="B"),
        draw_text("Fares will rise by a tenth.", 72, 540, 16),
        draw_text("Table 1 shows that the deck is cheaper.", 72, 540),
        draw_lines(["Fares rise in May", "Dogs travel on deck", "Cars pay double"], y=540, size=14),
    ],
)
def test_prominent_statements_stay_paragraphs(drawing):
    document = read_pages(BODY + drawing + draw_lines(LINES, y=450))
    assert {block.kind for block in document.blocks} == {"paragraph"}


def test_footnote_does_not_interrupt_a_sentence():
    document = read_pages(draw_lines(LINES[:4]) + draw_text("1 A note.", 72, 90, 8), draw_lines(LINES[4:]))
    head, _, tail = FERRY.partition(" The replacement")
    assert list_blocks(document) == [
        ("paragraph", head),
        ("footnote", "1 A note."),
        ("paragraph", f"The replacement{tail}"),
    ]
    assert document.text[document.page_starts[1] :] == " ".join(LINES[4:])
