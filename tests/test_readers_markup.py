import os
import textwrap
from pathlib import Path
from statistics import fmean

import pytest

from evisum.readers import read_documents
from experiments.web_extraction import score_pages
from tests.reader_support import PARAGRAPHS, READER_CASES, paragraph, run, word_file


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.md", "One.\n\n<script> tags run code.\n\nKept."),
        ("a.md", "One.\n\n<!-- opens a comment.\n\nKept."),
        ("a.md", "One.[^1]\n\n[^1]: Kept."),
        ("a.md", "<html><body>One.</body></html>\n\nKept."),
        ("a.txt", "<p> is a tag, and so is <script>. Kept."),
    ],
)
def test_stray_markup_hides_nothing(read, name, content):
    assert read(name, content)[0].text.endswith("Kept.")


def test_markdown(read):
    source = """\
        ---
        title: Trains
        ---
        # Night *trains*
        They [return](https://example.org) in
        May &amp; use `<b>` and <mask>.<!-- hidden -->
        - Seats
          1. Cheap
        - Cabins

        ```python
        x = 1
        ```

        | Class | Fare |
        |---|---|
        | Seat | $39 |

        <div>In <i>HTML</i></div>
        """
    (document,) = read("a.md", textwrap.dedent(source).replace("\n", "\r\n"))
    assert document.text.split("\n\n") == [
        *("Night trains", "They return in May & use <b> and <mask>.", "Seats", "1. Cheap", "Cabins"),
        *("Class | Fare", "Seat | $39", "In HTML"),
    ]
    assert document.warnings == ["Left out: the front matter and 1 code block."]


@pytest.mark.parametrize("count", [0, 4])
def test_a_web_page_gives_its_article_in_blocks(read, count):
    body = "".join(f"<p>{textwrap.fill(text, 30)}</p>" for text in PARAGRAPHS[:count])
    page = f"""<html><head><script>var x = "Script."</script></head><body><nav><a href="/">Home</a></nav>
        <article><h1>Zoë’s trains</h1>{body}<p>One<br>Two <a href="/x">goes</a><br>on.</p>
        <ul><li>Seats</li><li>Cabins</li></ul><table><tr><td>Seat</td><td>$39</td></tr></table></article>
        <footer>All rights reserved</footer></body></html>"""
    (document,) = read("a.html", page.encode("cp1252"))
    blocks = ["Zoë’s trains", *PARAGRAPHS[:count], "One", "Two goes on.", "Seats", "Cabins", "Seat | $39"]
    assert document.text.split("\n\n") == blocks
    assert "left out as navigation" in document.warnings[0]


def test_docx_has_text_beyond_its_paragraphs(read):
    box = f"<w:txbxContent>{paragraph(run('In a box'))}</w:txbxContent>"
    versions = f"<mc:Choice>{box}</mc:Choice><mc:Fallback>{box}</mc:Fallback>"
    cells = "".join(f"<w:tc>{paragraph(run(text))}</w:tc>" for text in ("Seat", "$39"))
    sentence = paragraph(
        run("Trains "),
        f"<w:r><mc:AlternateContent>{versions}</mc:AlternateContent></w:r>",
        "<w:del><w:r><w:delText>never </w:delText></w:r></w:del><w:r><w:instrText>PAGEREF</w:instrText></w:r>",
        f"<w:ins>{run('now')}</w:ins><w:r><w:tab/></w:r><w:hyperlink>{run('run')}</w:hyperlink>{run('.')}",
    )
    body = f"{paragraph(run('Title'))}{sentence}<w:tbl><w:tr>{cells}</w:tr></w:tbl>"
    (document,) = read("a.docx", word_file(body, header="Draft", footnote="A note."))
    assert document.text.split("\n\n") == ["Title", "Trains now run.", "In a box", "Seat | $39", "A note."]
    assert document.warnings == ["Left out: headers, tracked deletions."]


def list_blocks(document):
    return [(block.kind, text) for block, text in zip(document.blocks, document.text.split("\n\n"), strict=True)]


def read_case(name):
    (document,) = read_documents(str(READER_CASES / name))
    return document


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("superscript.docx", "The tank holds 10⁶ litres. It leaked in March.[3] Repairs took a week."),
        ("superscript.md", "The tank holds 10⁶ litres. The rent is $750, or $70 weekly."),
        ("fraction.docx", "Each heir receives 1/4 of the farm."),
        ("symbol.docx", "Give 50 µg a day, and store it at −20 degrees if the batch is ≥ 4 weeks old."),
        ("struck.docx", "The tenant may keep a dog. The rent is $750 a month."),
        ("hidden.docx", "The offer is $5,000. It stands until Friday."),
        (
            "numbering.docx",
            "1. The buyer pays within thirty days.\n\n2. The seller delivers within ten days.\n\n"
            "3. A breach of clause 2 ends the contract.",
        ),
        ("indent.md", "Minutes of the meeting.\n\nThe council voted to buy the dam.\n\nRepairs begin in April."),
        (
            "ref.md",
            "Minutes of the vote.\n\n[Anna]: Agreed\n\n[Bob]: No.\n\n[Cy]: I will abstain on this.\n\n"
            "1934. That is when the dam was built.\n\nItem | Note\n\nPump | Replace in May | or June at the latest",
        ),
    ],
    ids=lambda value: value[:16],
)
def test_case_text(name, expected):
    assert read_case(name).text == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("superscript.html", ["The battery stores 10⁶ watt hours, and the boat cost $40[2] per seat to insure."]),
        ("mathml.html", ["The chance of a cancelled trip is p=0.03 in a normal winter."]),
        (
            "struck.html",
            ["A return ticket costs $12. Dogs are allowed on deck. Bicycles are carried free. Cars are welcome."],
        ),
        ("hidden.html", []),
        ("gallery_replaces_article.html", []),
        ("teaser.html", []),
        ("standfirst.html", ["The island gets its first electric ferry this summer, and keeps its fares."]),
        ("body_ul.html", ["You may bring one bicycle on every crossing.", "You must book a car space a day ahead."]),
    ],
)
def test_case_has_ferry_article_and_expected_blocks(name, expected):
    (kind, _), *blocks = list_blocks(read_case(name))
    starts = ("The ferry company at", "The replacement carries", "Islanders had asked", "Crew members will")
    assert kind == "title"
    assert [text for _, text in blocks if not text.startswith(starts)] == expected
    assert len(blocks) == len(starts) + len(expected)


def test_case_sections_keeps_every_section():
    blocks = list_blocks(read_case("sections.html"))
    assert [kind for kind, _ in blocks] == ["title", *["heading", "paragraph"] * 5]


def test_case_font_keeps_every_line():
    assert [int(text.split()[1]) for _, text in list_blocks(read_case("font.html"))] == list(range(400))


@pytest.mark.parametrize("suffix", ["html", "md"])
@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("H<sub>2</sub>O on the 1<sup>st</sup>", "H₂O on the 1st"),
        ("10<sup><b>1</b></sup><sup>2</sup> and e<sup>x<sup>2</sup></sup>", "10¹² and e^x²"),
        ("Add 1<sup>1</sup>/<sub>2</sub> cups", "Add 1 1/2 cups"),
        ("Dated. <sup>14</sup>C decays", "Dated. ¹⁴C decays"),
        ('It took 10<sup><a href="#fn2">2</a></sup> days', "It took 10[2] days"),
        ('It took 10<a href="#fn2">2</a>; see <a href="#fn2">2</a>', "It took 10[2]; see 2"),
        ('Is 10<span style="vertical-align: super">6</span>', "Is 10⁶"),
        ('Give 5 <font face="Symbol">m</font>g', "Give 5 µg"),
        ("Keep it <s>all</s>.", "Keep it."),
        ('A <span style="DISPLAY : None !important">b</span> c <span style="font-size:0">d</span>', "A c"),
        ('A <span class="hidden">b</span> <span class="hidden md:inline">c</span>', "A c"),
        ("Is 2<math><mfrac><mn>1</mn><mn>4</mn></mfrac></math>", "Is 2 1/4"),
        (
            "Is <math><mfrac><mrow><mi>a</mi><mo>+</mo><mn>1</mn></mrow><msqrt><mn>2</mn></msqrt></mfrac></math>",
            "Is (a+1)/(√2)",
        ),
        (
            'Is <span style="display:none"><math><semantics><msup><mi>x</mi><mn>2</mn></msup><annotation>x^2'
            '</annotation></semantics></math></span><span aria-hidden="true">x2</span>',
            "Is x²",
        ),
    ],
)
def test_inline_html(read, suffix, markup, expected):
    assert read(f"a.{suffix}", markup)[0].text == expected


def test_html_stylesheet_cascade(read):
    page = """<style>body, .a, .b { display: none } p.b { display: block } .c { text-decoration: line-through }
        .d { vertical-align: super } @media print { .e { display: none } } .e:hover, .e::after { display: none }
        ! { display: none } :lang() { display: none } :is(a, p, b) b { display: none }</style>
        <p class=a>Draft.</p><p class=b>It is <i class=c>not</i> 10<span class=d>6</span>.</p><p class=e>End.</p>"""
    (document,) = read("a.html", page)
    assert document.text == "It is 10⁶.\n\nEnd."
    assert document.warnings == ["Left out: hidden text, struck text."]


def test_html_block_kinds(read):
    page = """<h1>Dams</h1><h2>Cost<a href="#cost">¶</a></h2><p>It rose.</p><ul><li><p>Steel</p></li></ul>
        <ol type=a start=2><li>Sand<li value=5>Clay</ol><table><caption>Totals</caption><tr><th>Year<td>5</table>
        <figure><figcaption><p>The dam.</p></figcaption></figure><pre><code>x = 1</code></pre>
        <footer class=footnotes><ol><li>In dollars. <a href="#r">↩</a></ol></footer>
        <h2>References</h2><p>Lee, A. (2020). Dams.</p>"""
    assert list_blocks(read("a.html", page)[0]) == [
        *[("title", "Dams"), ("heading", "Cost"), ("paragraph", "It rose."), ("list_item", "Steel")],
        *[("list_item", "b. Sand"), ("list_item", "e. Clay"), ("caption", "Totals"), ("table_row", "Year | 5")],
        *[("caption", "The dam."), ("code", "x = 1"), ("footnote", "[1] In dollars."), ("heading", "References")],
        ("reference", "Lee, A. (2020). Dams."),
    ]


BODY = "".join(f"<p>{text}</p>" for text in PARAGRAPHS[:4])
EXTRA = "The harbor office will stay open late on every Friday this summer."
UNRELATED = "A bakery in the capital reported record sales of rye bread, and plans two more shops. " * 4


@pytest.mark.parametrize(
    "page",
    [
        f'<div><div class="teaser">{EXTRA}</div><div class="entry-content">{BODY}</div></div>',
        f'<main><div class="content">{BODY}</div><section id="related-parties"><h2>Ties</h2><p>{EXTRA}</p></section>',
        f'<div>{BODY}</div><div id="cookies"><h2>Cookies</h2><p>{EXTRA}</p></div>',
        f'<article>{BODY}<div class="social-impact"><p>{EXTRA}</p></div></article>',
        f"<article>{BODY}<aside>{EXTRA}</aside></article>",
        f"<article><div class=article-body>{BODY}</div><table><tr><td>Office<td>{EXTRA}</table></article>",
        f"<form><h1>Trains</h1>{BODY}<p>{EXTRA}</p></form>",
        f'<h1>Trains</h1><div class="tone-comment"><p>{EXTRA}</p>{BODY}</div><div class=more>{UNRELATED}</div>',
        f'<h1>Trains</h1><div class="post gallery">{BODY}<p>{EXTRA}</p></div><div class=more>{UNRELATED}</div>',
        f"{BODY}<ul>{f'<li><h3><a href=/x>Office</a></h3><p>{EXTRA}</p></li>' * 4}</ul>",
        f"{BODY}{'<font size=2>A line.<br>' * 3000}{EXTRA}",
    ],
    ids=range(11),
)
def test_web_page_keeps_authored_content(read, page):
    text = read("a.html", page)[0].text
    assert EXTRA in text
    assert all(paragraph in text for paragraph in PARAGRAPHS[:4])


@pytest.mark.parametrize(
    "boilerplate",
    [
        f'<div id="comments"><h2>Comments</h2>{f"<div><p>{UNRELATED}</p></div>" * 12}</div>',
        f'<div class="photoGallery">{f"<div><p>{UNRELATED}</p></div>" * 12}</div>',
        f"<ul>{f'<li><h3><a href=/x>Bread</a></h3><p>{UNRELATED}</p></li>' * 12}</ul>",
        f'<div class="cookie-notice"><p>{UNRELATED}</p></div><footer>{UNRELATED}</footer>',
    ],
    ids=["comments", "gallery", "previews", "notices"],
)
def test_web_page_omits_boilerplate(read, boilerplate):
    assert read("a.html", f"<div>{BODY}</div>{boilerplate}")[0].text.split("\n\n") == PARAGRAPHS[:4]


@pytest.mark.skipif("EVISUM_TEST_DATA" not in os.environ, reason="EVISUM_TEST_DATA is not set")
def test_saved_pages_meet_recall_and_precision_targets():
    scores = score_pages(Path(os.environ["EVISUM_TEST_DATA"]) / "web_pages" / "validation.jsonl.gz")
    assert fmean(score.recall for score in scores) >= 0.975
    assert fmean(score.precision for score in scores) >= 0.95
    assert min(score.recall for score in scores) >= 0.7


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("Is 2*3*4, *not* **5**", ["Is 2*3*4, not 5"]),
        ("From ~5 to ~6, and <s> is a token", ["From ~5 to ~6, and <s> is a token"]),
        ("1934. Built\n1950. Sold", ["1934. Built", "1950. Sold"]),
        ("[Anna]:\nAgreed", ["[Anna]: Agreed"]),
        ("It is \x1b[32m5\x1b[0m now.", ["It is 5 now."]),
        ("1. One\n1. Two", ["1. One", "2. Two"]),
        ("[Anna]: Agreed\n[Bob]: No.", ["[Anna]: Agreed", "[Bob]: No."]),
        ("[A][a], [b] and [C][c].\n\n[a]: https://a.example\n[b]: b.md\n[c]: page\n[//]: # (note)", ["A, b and C."]),
        ("> a | b\n> -|-\n> 1 | 2 \\| 3 | 4", ["a | b", "1 | 2 | 3 | 4"]),
    ],
)
def test_markdown_keeps_literal_text(read, source, expected):
    assert read("a.md", source)[0].text.split("\n\n") == expected


def test_markdown_block_kinds(read):
    source = "# Dams\n## Cost\nIt is $40[^cost].\n\n    x = f(1);\n\n[^cost]: A seat.\n\n## References\n- Lee, Dams"
    assert list_blocks(read("a.md", source)[0]) == [
        *[("title", "Dams"), ("heading", "Cost"), ("paragraph", "It is $40[1]."), ("code", "x = f(1);")],
        *[("footnote", "[1] A seat."), ("heading", "References"), ("reference", "Lee, Dams")],
    ]
