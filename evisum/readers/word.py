"""The blocks of a DOCX file, as it reads with all tracked changes accepted."""

import re
import zipfile
import zlib
from collections.abc import Iterator

from lxml import etree

from evisum.blocks import BlockKind, BlockText, join_blocks
from evisum.documents import Document
from evisum.readers.blocks import CELL_SEPARATOR, infer_kinds, is_data_row, split_lines
from evisum.readers.inline import render_footnote_mark
from evisum.readers.numbering import parse_integer
from evisum.readers.runs import Run, render_runs
from evisum.readers.word_numbering import Numbering
from evisum.readers.word_package import WordPackage, get_attribute, is_enabled
from evisum.readers.word_runs import RunReader
from evisum.readers.word_styles import Styles, read_properties
from evisum_core.errors import InputError

# By the type of a part's relationship to the main part.
_MARGIN_PARTS = {"header": "headers", "footer": "footers", "comments": "comments"}
_OBJECT_PARTS = {"chart": "charts", "diagramData": "diagrams"}
_OBJECT_PARTS |= dict.fromkeys(("aFChunk", "package", "oleObject"), "embedded files")
_PARSE_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    etree.XMLSyntaxError,
    EOFError,
    KeyError,
    ValueError,
    NotImplementedError,
)
_BODY_OUTLINE_LEVEL = 9
# A few words with no figures and no sentence punctuation, which are a heading if they are bold.
_HEADING_TEXT = re.compile(r"(?:[\d.]+ )?[^\W\d][^\d.!?:;]{1,70}:?")


def read_docx(data: bytes, label: str) -> Document:
    try:
        package = WordPackage(data, label)
        reader = _BlockReader(package)
        text, blocks = join_blocks(infer_kinds(reader.read_document()))
        omissions = reader.runs.omissions | _list_omitted_parts(package)
    except InputError:
        raise
    except _PARSE_ERRORS as error:
        raise InputError(f"{label} is damaged, or is not a DOCX file") from error
    omitted = ", ".join(sorted(omissions))
    if not text:
        if "image" in package.related_names:
            raise InputError(f"{label} has only images; if they are scanned, run OCR")
        raise InputError(f"{label} is empty{f' except for {omitted}' if omitted else ''}")
    return Document(label, text, warnings=[f"Left out: {omitted}."] if omitted else (), blocks=blocks)


def _list_omitted_parts(package: WordPackage) -> set[str]:
    omissions = {name for part_type, name in _OBJECT_PARTS.items() if part_type in package.related_names}
    for part_type, name in _MARGIN_PARTS.items():
        parts = map(package.parse_part, dict.fromkeys(package.related_names.get(part_type, ())))
        if any((element.text or "").strip() for part in parts for element in part.iter("t")):
            omissions.add(name)
    return omissions


class _BlockReader:
    def __init__(self, package: WordPackage) -> None:
        self._package = package
        self._styles = Styles(package.parse_related_part("styles"))
        self._numbering = Numbering(package.parse_related_part("numbering"))
        has_footnotes = package.main_part.find(".//footnoteReference") is not None
        self.runs = RunReader(self._styles, endnote_format="lowerRoman" if has_footnotes else "decimal")

    def read_document(self) -> Iterator[BlockText]:
        yield from self._read_container(self._package.main_part)
        yield from self._read_notes("footnote")
        yield from self._read_notes("endnote")

    def _read_notes(self, note_type: str) -> Iterator[BlockText]:
        """Yields the notes in the order of their marks, without those whose mark is deleted, struck or hidden."""
        labels = dict(self.runs.note_labels[note_type])
        references = self._package.main_part.iter(f"{note_type}Reference")
        omitted_ids = {get_attribute(reference, "id") for reference in references} - labels.keys()
        notes = {get_attribute(note, "id"): note for note in self._package.parse_related_part(f"{note_type}s")}
        for note_id in dict.fromkeys([*labels, *notes]):
            is_omitted = note_id in omitted_ids and (note_type, note_id) not in self.runs.custom_note_ids
            if is_omitted or note_id not in notes or get_attribute(notes[note_id], "type", "normal") != "normal":
                continue
            for index, block in enumerate(self._read_container(notes[note_id])):
                mark = f"{render_footnote_mark(labels[note_id])} " if index == 0 and note_id in labels else ""
                yield BlockText(mark + block.text, BlockKind.FOOTNOTE)

    def _find_children(self, parent: etree._Element, *tags: str) -> Iterator[etree._Element]:
        """Yields the outermost descendants with one of `tags`, looking through wrappers such as content controls."""
        for child in parent:
            if self.runs.omit_element(child):
                continue
            if child.tag in tags:
                yield child
            else:
                yield from self._find_children(child, *tags)

    def _read_container(self, container: etree._Element) -> Iterator[BlockText]:
        paragraphs: list[etree._Element] = []
        for element in self._find_children(container, "p", "tr", "oMathPara"):
            if element.tag == "tr":
                yield from self._read_paragraph(paragraphs)
                yield from self._read_row(element)
                paragraphs = []
            elif element.tag == "oMathPara":
                yield from self._read_paragraph(paragraphs)
                yield BlockText(self.runs.render_formula(element, {}))
                paragraphs = []
            else:
                paragraphs.append(element)
                mark = read_properties(element.find("pPr/rPr"))
                # A paragraph whose mark is deleted or hidden continues in the next one.
                if not ("del" in mark or "moveFrom" in mark or _is_hidden_mark(mark)):
                    yield from self._read_paragraph(paragraphs)
                    paragraphs = []
        yield from self._read_paragraph(paragraphs)

    def _read_row(self, row: etree._Element) -> Iterator[BlockText]:
        cells = [list(self._read_container(cell)) for cell in self._find_children(row, "tc")]
        blocks = [block for cell in cells for block in cell]
        if is_data_row(cells):
            yield BlockText(CELL_SEPARATOR.join(block.text for block in blocks), BlockKind.TABLE_ROW)
        else:
            yield from blocks

    def _read_paragraph(self, elements: list[etree._Element]) -> Iterator[BlockText]:
        """Yields the lines of the paragraph that `elements` form together, and then its text boxes."""
        if not elements:
            return
        runs: list[Run] = []
        self.runs.is_bold = True
        for element in elements:
            direct = read_properties(element.find("pPr"))
            style_id = direct.get("pStyle", self._styles.default_paragraph_style_id)
            style = self._styles.resolve_style(style_id)
            runs += self.runs.read_runs(element, style.run_properties)
            if _is_hidden_mark(read_properties(element.find("pPr/rPr"))):
                runs.append(Run(" "))
        self.runs.close_instructions()
        text_boxes, self.runs.text_boxes = self.runs.text_boxes, []
        lines = split_lines(render_runs(runs))
        properties = style.paragraph_properties | direct
        number = None
        if lines or not is_enabled(style.run_properties.get("vanish")):  # Word counts empty paragraphs too.
            number = self._numbering.advance_counter(properties.get("numId", ""), properties.get("ilvl"), style_id)
        kind = style.kind or (BlockKind.PARAGRAPH if number is None else BlockKind.LIST_ITEM)
        if kind in (BlockKind.PARAGRAPH, BlockKind.LIST_ITEM) and len(lines) == 1:
            is_outline = parse_integer(properties.get("outlineLvl"), _BODY_OUTLINE_LEVEL) < _BODY_OUTLINE_LEVEL
            if is_outline or (self.runs.is_bold and number != "" and _HEADING_TEXT.fullmatch(lines[0])):
                kind = BlockKind.HEADING
        for index, line in enumerate(lines):
            # Contracts put whole clauses in heading styles, for their numbering.
            is_clause = kind is BlockKind.HEADING and _is_sentence(line)
            line_kind = (BlockKind.LIST_ITEM if number else BlockKind.PARAGRAPH) if is_clause else kind
            yield BlockText(f"{number} {line}" if number and index == 0 else line, line_kind)
        for text_box in text_boxes:
            yield from self._read_container(text_box)


def _is_hidden_mark(mark: dict[str, str]) -> bool:
    """A style separator (`specVanish`) is hidden too, but it ends a run-in heading."""
    return is_enabled(mark.get("vanish")) and "specVanish" not in mark


def _is_sentence(text: str) -> bool:
    word_count = text.count(" ") + 1
    return word_count > 25 or (word_count > 5 and text.endswith((".", ";", "; and", "; or")))
