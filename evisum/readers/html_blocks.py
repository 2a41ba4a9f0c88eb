"""Flattens an HTML tree into typed blocks."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import lxml.html
from lxml import etree
from lxml.html import HtmlElement

from evisum.blocks import BlockKind, BlockText
from evisum.readers.blocks import CELL_SEPARATOR, infer_kinds, is_data_row, is_prose, split_lines
from evisum.readers.formulas import render_mathml
from evisum.readers.html_styles import LIST_STYLE_ATTRIBUTE, OMITTED_TAG
from evisum.readers.inline import render_footnote_mark
from evisum.readers.numbering import format_number, parse_integer
from evisum.readers.runs import Run, RunKind, render_runs

HEADING_TAGS = ("h1", "h2", "h3", "h4", "h5", "h6")
UNRENDERED_TAGS = {"head", "script", "style", "template", "noscript", "svg", "rt", "rp", "select", "datalist"}
UNRENDERED_TAGS |= {"title", "iframe", "video", "audio", "canvas", "noembed", "noframes"}

_BLOCK_TAGS = {*lxml.html.defs.block_tags, "article", "aside", "details", "figcaption", "figure", "footer", "header"}
_BLOCK_TAGS = _BLOCK_TAGS - {"del", "ins"} | {"html", "body", "main", "nav", "section", "summary", "hgroup", "dialog"}
_SCRIPT_KINDS = {"sup": RunKind.SUPERSCRIPT, "sub": RunKind.SUBSCRIPT}
_TAG_KINDS = {
    **dict.fromkeys(HEADING_TAGS, BlockKind.HEADING),
    **dict.fromkeys(("figcaption", "caption"), BlockKind.CAPTION),
    **dict.fromkeys(("li", "dd", "dt"), BlockKind.LIST_ITEM),
}
# Each is searched in an element's role, class, itemprop and epub:type.
_NAME_KINDS = {
    re.compile(r"(?:^|\s)(?:doc-|wp-block-)?(?:foot|end)notes?(?:-list|-item)?(?:\s|$)"): BlockKind.FOOTNOTE,
    re.compile(r"(?:^|\s)(?:(?:doc-)?biblio\w+|references|ref-?list|csl-entry)(?:\s|$)"): BlockKind.REFERENCE,
    re.compile(
        r"(?<!has-)(?<!with-)(?<!no-)caption(?:[-_]*text)?(?:\s|$)|(?:photo|image)[-_]*credit"
    ): BlockKind.CAPTION,
}
NOTE_KINDS = (BlockKind.FOOTNOTE, BlockKind.REFERENCE)
_LIST_TYPES = {"a": "lower-alpha", "A": "upper-alpha", "i": "lower-roman", "I": "upper-roman"}
_NOTE_LINK = re.compile(r"#.*(?:fn|ftn|note|cite|ref)", re.IGNORECASE)
_NOTE_LABEL = re.compile(r"\[?(\d{1,3})\]?")
_EDIT_LINK = re.compile(r"(?<=\S) ?\[ ?edit(?: source| \| edit source)? ?\]\Z")  # Wikis put one in each heading.
_BACK_LINKS = {"↩", "↩\ufe0e", "↩\ufe0f", "↑", "^", "¶", "#", "🔗"}  # Also the permalinks of headings.


class TextNode(NamedTuple):
    element: HtmlElement
    attribute: str  # "text" or "tail".
    length: int


class Segment(NamedTuple):
    """The text between two block-level tags, or a table row. Forced line breaks divide it into `blocks`."""

    blocks: list[BlockText]
    element: HtmlElement  # The innermost block-level element around it.
    length: int  # In characters.
    link_length: int
    longest_node: TextNode | None


@dataclass
class _OpenBlock:
    element: HtmlElement
    kind: BlockKind
    first_segment_index: int
    is_preformatted: bool
    next_number: int = 1
    cells: list[list[Segment]] | None = None


def extract_segments(root: HtmlElement) -> list[Segment]:
    """Returns all rendered text under `root`, in document order."""
    return _SegmentBuilder().build_segments(root)


def collect_blocks(segments: Iterable[Segment]) -> Iterator[BlockText]:
    """Returns the blocks of `segments`. The first heading is the title if it is an `h1`."""
    blocks: list[BlockText] = []
    has_heading = False
    for segment in segments:
        is_heading = segment.blocks[0].kind is BlockKind.HEADING
        if is_heading:
            kind = BlockKind.TITLE if not has_heading and segment.element.tag == "h1" else BlockKind.HEADING
            blocks += [BlockText(_EDIT_LINK.sub("", block.text), kind) for block in segment.blocks]
        else:
            blocks += segment.blocks
        has_heading = has_heading or is_heading
    return infer_kinds(blocks)


class _SegmentBuilder:
    """Walks the tree with explicit stacks, since unclosed tags nest deeper than Python's recursion limit."""

    def __init__(self) -> None:
        self._segments: list[Segment] = []
        self._open_blocks: list[_OpenBlock] = []
        self._open_scripts: list[tuple[HtmlElement, int]] = []  # Each with the index of its first run.
        self._runs: list[Run] = []
        self._item_number = ""
        self._link_depth = self._link_length = 0
        self._longest_node: TextNode | None = None

    def build_segments(self, root: HtmlElement) -> list[Segment]:
        walker = etree.iterwalk(root, events=("start", "end"))
        for event, element in walker:
            if _is_link(element):
                self._link_depth += 1 if event == "start" else -1
            if event == "end":
                self._close_element(element)
                if element is not root:
                    self._add_text(element, "tail")
            elif (run := _render_leaf(element)) is not None:
                self._runs.append(run)
                walker.skip_subtree()
            else:
                self._open_element(element)
                self._add_text(element, "text")
        return self._segments

    def _open_element(self, element: HtmlElement) -> None:
        if element.tag == "br":
            self._runs.append(Run("\n"))
        elif element.tag == "q":
            self._runs.append(Run("“"))
        elif element.tag in _SCRIPT_KINDS:
            self._open_scripts.append((element, len(self._runs)))
        elif element.tag in _BLOCK_TAGS or not self._open_blocks:
            self._flush_runs()
            parent = self._open_blocks[-1] if self._open_blocks else _OpenBlock(element, BlockKind.PARAGRAPH, 0, False)
            is_preformatted = parent.is_preformatted or element.tag == "pre"
            block = _OpenBlock(element, _get_kind(element, parent.kind), len(self._segments), is_preformatted)
            if element.tag == "ol":
                default_start = len(element.findall("li")) if "reversed" in element.attrib else 1
                block.next_number = parse_integer(element.get("start"), default_start)
            elif element.tag == "li" and parent.element.tag == "ol":
                self._item_number = _number_item(block, parent)
            elif element.tag == "tr":
                block.cells = []
            self._open_blocks.append(block)

    def _close_element(self, element: HtmlElement) -> None:
        if element.tag == "q":
            self._runs.append(Run("”"))
        elif self._open_scripts and self._open_scripts[-1][0] is element:
            start = self._open_scripts.pop()[1]
            runs = self._runs[start:]
            if [run.kind for run in runs if run.text.strip(" [](),")] != [RunKind.FOOTNOTE_MARK]:
                self._runs[start:] = [Run(render_runs(runs), _SCRIPT_KINDS[element.tag])]
            else:
                self._runs[start:] = [run for run in runs if run.kind is RunKind.FOOTNOTE_MARK]
        elif self._open_blocks[-1].element is element:
            self._flush_runs()
            block = self._open_blocks.pop()
            if element.tag == "li":
                self._item_number = ""
            elif element.tag in ("td", "th") and (cells := self._open_blocks[-1].cells) is not None:
                cells.append(self._segments[block.first_segment_index : block.first_segment_index + 2])
            elif block.cells:
                self._merge_row(block, block.cells)

    def _merge_row(self, row: _OpenBlock, cells: list[list[Segment]]) -> None:
        cell_blocks = [[block for segment in cell for block in segment.blocks] for cell in cells]
        if not is_data_row(cell_blocks):
            return
        segments = self._segments[row.first_segment_index :]
        text = CELL_SEPARATOR.join(block.text for segment in segments for block in segment.blocks)
        block = BlockText(text, row.kind if row.kind in NOTE_KINDS else BlockKind.TABLE_ROW)
        link_length = sum(segment.link_length for segment in segments)
        node = max(segments, key=lambda segment: segment.length).longest_node
        self._segments[row.first_segment_index :] = [Segment([block], row.element, len(text), link_length, node)]

    def _add_text(self, element: HtmlElement, attribute: str) -> None:
        if not (text := getattr(element, attribute)):
            return
        if length := len(text.strip()):
            self._link_length += length if self._link_depth else 0
            if self._longest_node is None or length > self._longest_node.length:
                self._longest_node = TextNode(element, attribute, length)
        self._runs.append(Run(text if self._open_blocks[-1].is_preformatted else text.replace("\n", " ")))

    def _flush_runs(self) -> None:
        runs, self._runs = self._runs, []
        self._open_scripts.clear()
        if text := runs and render_runs(runs).strip():
            block = self._open_blocks[-1]
            if block.is_preformatted:  # Only its blank lines end a block.
                lines = [" ".join(part.split()) for part in re.split(r"\n\s*\n", text)]
            else:
                lines = split_lines(text)
            if lines:
                lines[0], self._item_number = self._item_number + lines[0], ""
                blocks = [BlockText(line, block.kind) for line in lines]
                length = sum(map(len, lines))
                self._segments.append(Segment(blocks, block.element, length, self._link_length, self._longest_node))
        self._link_length, self._longest_node = 0, None


def _is_link(element: HtmlElement) -> bool:
    """Tells whether `element` is a link, other than a heading's link to itself."""
    if element.tag != "a" or "href" not in element.attrib:
        return False
    return not (element.get("href").startswith("#") and element.getparent().tag in HEADING_TAGS)


def _render_leaf(element: HtmlElement) -> Run | None:
    """Returns the run for an element whose children are not walked, and None for any other element."""
    if element.tag in UNRENDERED_TAGS:
        return Run("")
    if element.tag == OMITTED_TAG:
        return Run("", RunKind.OMITTED)
    if element.tag == "math":
        formula = render_mathml(element)
        return Run(f" {formula} " if element.get("display") == "block" else formula, RunKind.FORMULA)
    if (target := element.get("href", "")).startswith("#") and len(element) < 2:
        text = element.text_content().strip()
        if text in _BACK_LINKS:
            return Run("", RunKind.OMITTED)
        if (label := _NOTE_LABEL.fullmatch(text)) and _is_note_link(element, target):
            return Run(label[1], RunKind.FOOTNOTE_MARK)
    return None


def _is_note_link(link: HtmlElement, target: str) -> bool:
    """Tells a footnote mark from a link such as the "3" of "see note 3"."""
    parent, previous = link.getparent(), link.getprevious()
    if "sup" in (link.tag, parent.tag) or link.find("sup") is not None or link.get("role") == "doc-noteref":
        return True
    preceding_text = (parent.text if previous is None else previous.tail) or ""
    return bool(_NOTE_LINK.match(target[:100]) and preceding_text[-1:].strip(" \xa0\n[(,–-"))


def _get_kind(element: HtmlElement, parent_kind: BlockKind) -> BlockKind:
    if element.tag in HEADING_TAGS and parent_kind is not BlockKind.CAPTION:
        return BlockKind.HEADING
    if element.tag == "pre":
        is_code = element.find("code") is not None or not is_prose(element.text_content())
        return BlockKind.CODE if is_code else parent_kind
    if element.attrib and element.tag not in ("html", "body", "main", "article"):
        names = " ".join(element.get(name, "") for name in ("role", "class", "itemprop", "epub:type", "id")).lower()
        for pattern, kind in _NAME_KINDS.items():
            if pattern.search(names):
                return kind
    if parent_kind in (*NOTE_KINDS, BlockKind.CAPTION):
        return parent_kind
    is_in_heading = parent_kind is BlockKind.HEADING and element.tag != "div"  # The heading's tag was not closed.
    return _TAG_KINDS.get(element.tag, BlockKind.PARAGRAPH if is_in_heading else parent_kind)


def _number_item(item: _OpenBlock, ordered_list: _OpenBlock) -> str:
    """Advances the counter of `ordered_list`, and returns the prefix that a browser shows for `item`."""
    number = parse_integer(item.element.get("value"), ordered_list.next_number)
    ordered_list.next_number = number + (-1 if "reversed" in ordered_list.element.attrib else 1)
    if item.kind in NOTE_KINDS:
        return f"{render_footnote_mark(str(number))} "
    style = item.element.get(LIST_STYLE_ATTRIBUTE) or ordered_list.element.get(LIST_STYLE_ATTRIBUTE, "")
    if {"none", "disc", "circle", "square"} & set(style.split()):
        return ""
    number_format = max(style.split(), key=len, default=_LIST_TYPES.get(ordered_list.element.get("type", ""), ""))
    return f"{format_number(number, number_format)}. "
