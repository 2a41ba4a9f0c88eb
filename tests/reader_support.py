"""Builders of input files for the readers' tests."""

import io
import zipfile
from pathlib import Path

import docx
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml import parse_xml

from evisum_core.errors import InputError
from evisum_core.text import collapse_spaces

CASES = Path(__file__).parent / "cases"
READER_CASES = CASES / "readers"
ARTICLE = (CASES / "clean.txt").read_text(encoding="utf-8")
PARAGRAPHS = [collapse_spaces(paragraph) for paragraph in ARTICLE.split("\n\n")]
ACCENTED = "Zoë’s café opened in May, for £5 a head.\r\nIt is “good”; people come."
NAMESPACES = {
    "w": "http://schemas.openxmlformats.org/wordprocessingml/2006/main",
    "mc": "http://schemas.openxmlformats.org/markup-compatibility/2006",
}
XMLNS = " ".join(f'xmlns:{prefix}="{name}"' for prefix, name in NAMESPACES.items())
SCAN = "q 600 0 0 780 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI Q"
LOCK = f"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <{'ab' * 32}> /U <{'cd' * 32}> >> /ID [<00> <00>]"


def brief(items):
    return [str(item) if isinstance(item, InputError) else (item.id, item.text) for item in items]


def random_words(rng, count):
    """Of letters, marks, symbols and emoji from many blocks."""
    blocks = [(0x61, 0x7B)] * 4 + [(0xC0, 0x250), (0x410, 0x450), (0x905, 0x940), (0x4E00, 0x5000), (0x1F600, 0x1F640)]
    return ["".join(chr(rng.randrange(*rng.choice(blocks))) for _ in range(rng.randint(1, 8))) for _ in range(count)]


def word_file(body, header="", footnote=""):
    document, file = docx.Document(), io.BytesIO()
    document.element.body[:0] = list(parse_xml(f"<w:body {XMLNS}>{body}</w:body>"))
    if header:
        document.sections[0].header.paragraphs[0].text = header
    if footnote:
        notes = f"<w:footnotes {XMLNS}><w:footnote>{paragraph(run(footnote))}</w:footnote></w:footnotes>".encode()
        part = Part(PackURI("/word/footnotes.xml"), docx.opc.constants.CONTENT_TYPE.WML_FOOTNOTES, notes)
        document.part.relate_to(part, docx.opc.constants.RELATIONSHIP_TYPE.FOOTNOTES)
    document.save(file)
    return file.getvalue()


def run(text):
    return f'<w:r><w:t xml:space="preserve">{text}</w:t></w:r>'


def paragraph(*runs):
    return f"<w:p>{''.join(runs)}</w:p>"


def archive(name):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as members:
        members.writestr(zipfile.ZipInfo(name), "<a/>")
    return file.getvalue()
