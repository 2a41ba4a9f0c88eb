"""Reads the runs of a DOCX paragraph: text, symbols, formulas, fields and note references."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from lxml import etree

from evisum.readers.formulas import render_omml
from evisum.readers.numbering import format_number, parse_integer
from evisum.readers.runs import Run, RunKind
from evisum.readers.symbols import decode_symbols
from evisum.readers.word_package import get_attribute, is_enabled
from evisum.readers.word_styles import Properties, Styles, read_properties

_CHARACTERS = {"tab": " ", "ptab": " ", "noBreakHyphen": "-", "br": "\n", "cr": "\n"}
_SCRIPTS = {"superscript": RunKind.SUPERSCRIPT, "subscript": RunKind.SUBSCRIPT}
_NOTE_TYPES = {"footnoteReference": "footnote", "endnoteReference": "endnote"}
_NOTE_STYLES = ("footnote reference", "endnote reference")
_PROMPT = re.compile(r"(?:Click (?:or tap )?(?:here )?to enter|Choose an item)")
_SYMBOL_FIELD = re.compile(r'\s*SYMBOL (\d{2,3}) +\\f "([^"]+)"', re.IGNORECASE)
_FRACTION_FIELD = re.compile(r"\s*EQ +\\f ?\((\w+)[,;] ?(\w+)\)\s*\Z", re.IGNORECASE)
_MIN_SCRIPT_OFFSET = 4  # In half-points, for text that is raised or lowered by its position.
_MAX_SCRIPT_CHARACTERS = 4
_OMITTED = Run("", RunKind.OMITTED)


@dataclass
class _Field:
    instruction: list[str] = field(default_factory=list)
    has_result: bool = False


class RunReader:
    """Holds the state that spans paragraphs: open fields and the numbers of notes."""

    def __init__(self, styles: Styles, endnote_format: str) -> None:
        self._styles = styles
        self._note_formats = {"footnote": "decimal", "endnote": endnote_format}
        self._fields: list[_Field] = []
        self.note_labels: dict[str, dict[str, str]] = {"footnote": {}, "endnote": {}}  # By type, then by id.
        self.custom_note_ids: set[tuple[str, str]] = set()  # Notes whose mark is typed in the text, by type and id.
        self.omissions: set[str] = set()
        self.text_boxes: list[etree._Element] = []  # The caller reads these after their paragraph.
        self.is_bold = True  # Whether all text was bold since the caller set this.

    def read_runs(self, parent: etree._Element, inherited: Properties) -> Iterator[Run]:
        for child in parent:
            if child.tag == "r":
                yield from self._read_run(child, inherited)
            elif child.tag in ("oMath", "oMathPara"):
                formula = self.render_formula(child, inherited)
                yield Run(f" {formula} " if child.tag == "oMathPara" else formula, RunKind.FORMULA)
            elif self.omit_element(child):
                yield _OMITTED
            elif child.tag == "fldSimple" and not len(child):
                yield _render_field(get_attribute(child, "instr"))
            elif child.tag != "pPr":
                yield from self.read_runs(child, inherited)

    def render_formula(self, element: etree._Element, inherited: Properties) -> str:
        return render_omml(element, lambda run: "".join(text for text, _ in self._read_run(run, inherited)))

    def omit_element(self, element: etree._Element) -> bool:
        """Tells whether Word does not show `element` as current content, and records the omission."""
        match element.tag:
            case "del":
                self.omissions.add("tracked deletions")
            case "tr" | "tc" if element.find("trPr/del" if element.tag == "tr" else "tcPr/cellDel") is not None:
                self.omissions.add("tracked deletions")
            case "sdt" if is_enabled(read_properties(element.find("sdtPr")).get("showingPlcHdr")):
                self.omissions.add("placeholder text")
            case "moveFrom" | "Fallback" | "rt":  # Duplicates of other content, and phonetic guides.
                pass
            case _:
                return False
        return True

    def _read_run(self, run: etree._Element, inherited: Properties) -> Iterator[Run]:
        properties, style_name = inherited, ""
        for child in run:
            if child.tag == "rPr":  # A run in a formula has two.
                direct = read_properties(child)
                style = self._styles.resolve_style(direct.get("rStyle", ""))
                properties, style_name = properties | style.run_properties | direct, style.name
            elif child.tag == "fldChar":
                run_of_field = self._update_fields(child)
                if not _get_omission(properties):
                    yield run_of_field
            elif self._fields and not self._fields[-1].has_result:
                self._fields[-1].instruction.append(child.text or "")
            elif omission := _get_omission(properties):
                if child.tag == "sym" or (child.tag == "t" and (child.text or "").strip()):
                    self.omissions.add(omission)
                yield _OMITTED
            elif child.tag in _NOTE_TYPES:
                yield Run(self._label_note(child), RunKind.FOOTNOTE_MARK)
            elif child.tag in _CHARACTERS:
                yield Run(_CHARACTERS[child.tag])
            elif child.tag in ("t", "sym"):
                yield self._read_text(child, properties, style_name)
            elif child.tag == "AlternateContent" and (text := child.find("Fallback/t")) is not None:  # An emoji.
                yield self._read_text(text, properties, style_name)
            elif child.tag == "ruby":
                yield from self.read_runs(child, inherited)
            else:
                self._collect_text_boxes(child)

    def _read_text(self, element: etree._Element, properties: Properties, style_name: str) -> Run:
        if element.tag == "sym":
            text = decode_symbols(chr(int(get_attribute(element, "char")[-4:], 16)), get_attribute(element, "font"))
        else:
            text = decode_symbols((element.text or "").replace("\n", " "), properties.get("font", ""))
        if style_name == "placeholder text" and _PROMPT.match(text):
            self.omissions.add("placeholder text")
            return _OMITTED
        if not text.strip():
            return Run(text)
        if style_name in _NOTE_STYLES and len(text) <= _MAX_SCRIPT_CHARACTERS and text.strip("0123456789*†‡") == "":
            return Run(text, RunKind.FOOTNOTE_MARK)
        self.is_bold = self.is_bold and is_enabled(properties.get("b"))
        offset = parse_integer(properties.get("position"), 0)
        if abs(offset) >= _MIN_SCRIPT_OFFSET and re.fullmatch(r"[-−]?\d{1,3} ?", text):
            return Run(text, RunKind.SUPERSCRIPT if offset > 0 else RunKind.SUBSCRIPT)
        return Run(text, _SCRIPTS.get(properties.get("vertAlign", ""), RunKind.TEXT))

    def _label_note(self, reference: etree._Element) -> str:
        note_type = _NOTE_TYPES[reference.tag]
        labels = self.note_labels[note_type]
        if is_enabled(get_attribute(reference, "customMarkFollows", "0")):
            self.custom_note_ids.add((note_type, get_attribute(reference, "id")))
            return ""
        label = format_number(len(labels) + 1, self._note_formats[note_type])
        return labels.setdefault(get_attribute(reference, "id"), label)

    def _update_fields(self, marker: etree._Element) -> Run:
        """Tracks whether runs are in a field's instruction. Returns the text of a field that stores no result."""
        match get_attribute(marker, "fldCharType"):
            case "begin":
                self._fields.append(_Field())
                return _render_form_field(marker)
            case "separate" if self._fields:
                # The result of a nested field belongs to the instruction of the outer one.
                self._fields[-1].has_result = len(self._fields) == 1 or self._fields[-2].has_result
            case "end" if self._fields:
                if not (closed := self._fields.pop()).has_result:
                    return _render_field("".join(closed.instruction))
        return Run("")

    def close_instructions(self) -> None:
        """Ends any field instruction at the end of a paragraph, so that an unclosed field hides no further text."""
        while self._fields and not self._fields[-1].has_result:
            self._fields.pop()

    def _collect_text_boxes(self, element: etree._Element) -> None:
        if element.tag in ("txbxContent", "txBody"):
            self.text_boxes.append(element)
        elif element.tag != "Fallback":
            for child in element:
                self._collect_text_boxes(child)


def _get_omission(properties: Properties) -> str:
    if is_enabled(properties.get("vanish")):
        return "hidden text"
    return "struck text" if is_enabled(properties.get("strike")) or is_enabled(properties.get("dstrike")) else ""


def _render_field(instruction: str) -> Run:
    if symbol := _SYMBOL_FIELD.match(instruction):
        return Run(decode_symbols(chr(int(symbol[1])), symbol[2]))
    fraction = _FRACTION_FIELD.match(instruction)
    return Run(f"{fraction[1]}/{fraction[2]}", RunKind.FORMULA) if fraction else Run("")


def _render_form_field(marker: etree._Element) -> Run:
    """Returns the state of a legacy check box or drop-down list, which no run holds."""
    if (check_box := marker.find("ffData/checkBox")) is not None:
        properties = read_properties(check_box)
        return Run("☒" if is_enabled(properties.get("checked", properties.get("default"))) else "☐")
    properties = read_properties(marker.find("ffData/ddList"))
    entries = dict(enumerate(marker.iterfind("ffData/ddList/listEntry")))
    return Run(get_attribute(entries.get(parse_integer(properties.get("result", properties.get("default")), 0))))
