import io
import zipfile

import pytest

from evisum.readers.word import read_docx
from evisum_core.errors import InputError
from tests.reader_support import XMLNS, paragraph, run

MATH_XMLNS = 'xmlns:m="http://schemas.openxmlformats.org/officeDocument/2006/math"'
RELATIONSHIP_TYPE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def build_docx(body, extra_targets=(), **parts):
    def build_relationships(targets):
        items = (f'<Relationship Type="{RELATIONSHIP_TYPE}/{name}" Target="{target}"/>' for name, target in targets)
        return f"<Relationships>{''.join(items)}</Relationships>"

    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("_rels/.rels", build_relationships([("officeDocument", "/word/document.xml")]))
        targets = [*((name, f"{name}.xml") for name in parts), *extra_targets]
        archive.writestr("word/_rels/document.xml.rels", build_relationships(targets))
        for name, content in {"document": f"<w:body>{body}</w:body>", **parts}.items():
            archive.writestr(f"word/{name}.xml", f"<w:{name} {XMLNS} {MATH_XMLNS}>{content}</w:{name}>")
    return file.getvalue()


def read_blocks(body, **parts):
    document = read_docx(build_docx(body, **parts), "a.docx")
    return [(block.kind, text) for block, text in zip(document.blocks, document.text.split("\n\n"), strict=True)]


def read_texts(body, **parts):
    return [text for _, text in read_blocks(body, **parts)]


def build_properties(**values):
    return "".join(f'<w:{name} w:val="{value}"/>' for name, value in values.items())


def build_run(text, **properties):
    return run(text).replace("<w:r>", f"<w:r><w:rPr>{build_properties(**properties)}</w:rPr>")


def build_paragraph(text, **properties):
    return paragraph(f"<w:pPr>{build_properties(**properties)}</w:pPr>", run(text))


def build_style(style_id, content="", **properties):
    return f'<w:style w:styleId="{style_id}">{build_properties(**properties)}{content}</w:style>'


def build_field(instruction, result=None):
    begin, separate, end = (f'<w:r><w:fldChar w:fldCharType="{name}"/></w:r>' for name in ("begin", "separate", "end"))
    return begin + instruction + ("" if result is None else separate + run(result)) + end


def build_instruction(text):
    return f"<w:r><w:instrText>{text}</w:instrText></w:r>"


def build_formula(tag, **arguments):
    items = (f"<m:{name}><m:r><m:t>{text}</m:t></m:r></m:{name}>" for name, text in arguments.items())
    return f"<m:oMath><m:{tag}>{''.join(items)}</m:{tag}></m:oMath>"


STYLES = (
    build_style("Note", "<w:rPr><w:vanish/></w:rPr>")
    + build_style("Child", basedOn="Note")
    + build_style("Raised", '<w:rPr><w:vertAlign w:val="superscript"/></w:rPr>', basedOn="Raised")
    + build_style("Mark", name="footnote reference")
)
PLACEHOLDER = "<w:sdt><w:sdtPr><w:showingPlcHdr/></w:sdtPr><w:sdtContent>{}</w:sdtContent></w:sdt>"


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (build_run("1", vertAlign="superscript") + build_run("2", rStyle="Raised"), "Is 10¹²"),
        (build_run("6", position=6), "Is 10⁶"),
        (build_run("2", vertAlign="subscript"), "Is 10₂"),
        (build_run("2", rStyle="Mark"), "Is 10[2]"),
        (build_run(" note", rStyle="Child") + build_run(" cm", rStyle="Child", vanish=0, strike="false"), "Is 10 cm"),
        ("<w:r><w:rPr><w:rPrChange><w:rPr><w:strike/></w:rPr></w:rPrChange></w:rPr><w:t>0</w:t></w:r>", "Is 100"),
        ('<w:r><w:rPr><w:rFonts w:ascii="Symbol"/></w:rPr><w:t> m</w:t></w:r>' + run("g"), "Is 10 µg"),
        (PLACEHOLDER.format(run(" Enter a unit")), "Is 10"),
        (f"<w:sdt><w:sdtPr/><w:sdtContent>{run(' kg')}</w:sdtContent></w:sdt>", "Is 10 kg"),
        (build_field(build_instruction("IF") + build_field(build_instruction("REF a"), "7"), " m"), "Is 10 m"),
        (build_field(build_instruction(r'SYMBOL 176 \f "Symbol"')), "Is 10°"),
        (build_field(build_instruction(r"EQ \f(1,4)")), "Is 10 1/4"),
        (build_formula("f", num="1", den="4"), "Is 10 1/4"),
        (run("×") + build_formula("f", num="a+b", den="2c"), "Is 10×(a+b)/(2c)"),
        (run("×") + build_formula("sSubSup", e="x", sub="1", sup="2"), "Is 10×x₁²"),
        (run("×") + build_formula("rad", deg="3", e="x+1"), "Is 10×³√(x+1)"),
        (run("×") + build_formula("d", e="x+1"), "Is 10×(x+1)"),
    ],
    ids=lambda value: value if value.startswith("Is") else "",
)
def test_inline_content(content, expected):
    assert read_texts(paragraph(run("Is 10"), content), styles=STYLES) == [expected]


def test_omitted_blocks():
    body = (
        build_paragraph("Hidden by its style.", pStyle="Child")
        + PLACEHOLDER.format(paragraph(run("Type here.")))
        + f"<w:tbl><w:tr><w:trPr><w:del/></w:trPr><w:tc>{paragraph(run('Deleted row'))}</w:tc></w:tr></w:tbl>"
        + paragraph("<w:pPr><w:rPr><w:del/></w:rPr></w:pPr>", run("Joined "))
        + paragraph(run("Paragraphs."), build_run("Struck.", strike=1))
    )
    document = read_docx(build_docx(body, styles=STYLES), "a.docx")
    assert document.text == "Joined Paragraphs."
    assert document.warnings == ["Left out: hidden text, placeholder text, struck text, tracked deletions."]


def test_only_hidden_text_is_an_error():
    with pytest.raises(InputError, match="a.docx is empty except for hidden text"):
        read_texts(paragraph(build_run("Note.", vanish=1)))


def test_unclosed_field_hides_no_later_paragraph():
    assert read_texts(paragraph('<w:r><w:fldChar w:fldCharType="begin"/></w:r>') + paragraph(run("Kept."))) == ["Kept."]


def test_multilevel_numbering():
    formats = [("decimal", "%1."), ("decimal", "%1.%2"), ("lowerLetter", "(%3)"), ("bullet", "o")]
    levels = "".join(
        f'<w:lvl w:ilvl="{index}">{build_properties(start=1, numFmt=name, lvlText=template)}</w:lvl>'
        for index, (name, template) in enumerate(formats)
    )
    override = f'<w:lvlOverride w:ilvl="0">{build_properties(startOverride=7)}</w:lvlOverride>'
    numbering = f'<w:abstractNum w:abstractNumId="0">{levels}</w:abstractNum>' + "".join(
        f'<w:num w:numId="{list_id}">{build_properties(abstractNumId=0)}{content}</w:num>'
        for list_id, content in ((1, ""), (2, override))
    )
    items = [(1, 0), (1, 1), (1, 2), (1, 2), (1, 3), (1, 1), (1, 2), (1, 0), (1, 1), (2, 0), (2, 0), (0, 0)]
    body = "".join(
        paragraph(f"<w:pPr><w:numPr>{build_properties(numId=list_id, ilvl=level)}</w:numPr></w:pPr>", run("X"))
        for list_id, level in items
    )
    expected = "1. X|1.1 X|(a) X|(b) X|X|1.2 X|(a) X|2. X|2.1 X|7. X|8. X|X"
    assert read_texts(body, numbering=numbering) == expected.split("|")


def test_notes_follow_their_marks():
    def build_notes(name, **texts):
        return "".join(f'<w:{name} w:id="{key[1]}">{paragraph(run(text))}</w:{name}>' for key, text in texts.items())

    first, deleted, second = (f'<w:r><w:footnoteReference w:id="{note_id}"/></w:r>' for note_id in (5, 3, 2))
    endnote = '<w:r><w:endnoteReference w:id="2"/></w:r>'
    body = paragraph(run("It is $40"), first, f"<w:del>{deleted}</w:del>", run(" now."), second, endnote)
    footnotes, endnotes = build_notes("footnote", n2="B.", n3="Old.", n5="A."), build_notes("endnote", n2="C.")
    assert read_blocks(body, footnotes=footnotes, endnotes=endnotes) == [
        ("paragraph", "It is $40[1] now.[2][i]"),
        *[("footnote", "[1] A."), ("footnote", "[2] B."), ("footnote", "[i] C.")],
    ]


def test_block_kinds():
    names = ["Title", "heading 1", "caption", "Bibliography", "Source Code", "List Bullet", "Body Text"]
    styles = "".join(build_style(f"s{index}", name=name) for index, name in enumerate(names))
    body = "".join(build_paragraph("Text", pStyle=f"s{index}") for index in range(len(names)))
    body += build_paragraph("The buyer pays the seller within thirty days.", pStyle="s1")
    body += paragraph(build_run("Payment terms", b=1)) + paragraph(build_run("Total due: $500", b=1))
    assert [kind for kind, _ in read_blocks(body, styles=styles)] == [
        *("title", "heading", "caption", "reference", "code", "list_item", "paragraph"),
        *("paragraph", "heading", "paragraph"),
    ]


@pytest.mark.parametrize("target", ["NULL", "../NULL", "#_top", "", "media/missing.png"])
@pytest.mark.parametrize("relationship_type", ["image", "hyperlink", "header"])
def test_dangling_relationship_is_ignored(relationship_type, target):
    assert read_texts(paragraph(run("Text.")), extra_targets=[(relationship_type, target)]) == ["Text."]
