"""The blocks of Markdown, without its marks."""

import re
from collections import Counter
from collections.abc import Sequence
from html import escape

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, reference
from markdown_it.rules_block.table import escapedSplit
from markdown_it.rules_core import StateCore
from markdown_it.token import Token
from mdit_py_plugins.footnote import footnote_plugin

from evisum.blocks import join_blocks
from evisum.documents import Document
from evisum.readers.blocks import CELL_SEPARATOR, counted, is_prose
from evisum.readers.html_blocks import collect_blocks, extract_segments
from evisum.readers.html_styles import apply_styles
from evisum.readers.html_tree import parse_html
from evisum.readers.inline import render_footnote_mark
from evisum_core.errors import InputError

_FRONT_MATTER = re.compile(r"(---|\+\+\+) *\n(?=[\w-]+ *[:=])(?:(?:[\w-]+ *[:=]|[ #-]).*\n|\n)*?(?:\1|\.\.\.) *\n")
_TERMINAL_COLOR = re.compile(r"\x1b\[[\d;]*m")
_TAG = re.compile(r"<(/?)([a-z][a-z0-9]*)(?=[\s/>])")
# Other tags within a sentence, such as <mask> or the one in List<String>, are meant as text.
_INLINE_TAGS = {"a", "abbr", "b", "br", "code", "em", "i", "img", "ins", "kbd", "mark", "small", "span", "strong", "u"}
_PAIRED_TAGS = {"s", "strike", "del", "sub", "sup", "font", "q", "cite", "math"}  # Markup only if they are closed.
# Such a block would hide all that follows it.
_UNCLOSED = re.compile(r"\A\s*(?:<!--(?!.*-->)|<(script|style|pre|textarea)\b(?!.*</\1))", re.IGNORECASE | re.DOTALL)
_DEFINITION = re.compile(r"\[([^\]\n]+)\]:[ \t]*\n?[ \t]*(\S*)")
_LINK_DESTINATION = re.compile(r"[<#/]|\.\.?/|www\.|[a-z][\w+.-]*:\S|\S*\w\.[a-z]{2,5}(?:[#?/]|\Z)|[a-z]\S*/\Z")
_LINK_LABEL = re.compile(r"\]\[([^\[\]\n]+)\]|\[([^\[\]\n]+)\]\[\]")


def read_markdown(source: str, label: str) -> Document:
    source, omissions = _TERMINAL_COLOR.sub("", re.sub(r"\r\n?", "\n", source)), []
    if front_matter := _FRONT_MATTER.match(source):
        source = source[front_matter.end() :]
        omissions.append("the front matter")
    parser = _create_parser()
    link_labels = {(full or collapsed).lower() for full, collapsed in _LINK_LABEL.findall(source)}
    tokens = parser.parse(source, {"link_labels": link_labels})
    if fence_count := sum(token.type == "fence" for token in tokens):
        omissions.append(counted(fence_count, "code block"))
    root = parse_html(f"<body>{_render_html(parser, tokens)}", label)
    omissions += sorted(apply_styles(root))
    text, blocks = join_blocks(collect_blocks(extract_segments(root)))
    omitted = " and ".join(omissions)
    if not text:
        raise InputError(f"{label} has no text{f' but {omitted}' if omitted else ''}")
    return Document(label, text, warnings=[f"Left out: {omitted}."] if omitted else (), blocks=blocks)


def _create_parser() -> MarkdownIt:
    parser = MarkdownIt("js-default", {"html": True}).use(footnote_plugin, inline=False, move_to_end=False)
    parser.block.ruler.at("reference", _parse_link_definition)
    parser.core.ruler.after("block", "extra_cells", _restore_extra_cells)
    return parser


def _parse_link_definition(state: StateBlock, start_line: int, end_line: int, silent: bool) -> bool:
    """Parses a link definition only if it has an address or a link uses it, since "[Anna]: Agreed" is text."""
    match = _DEFINITION.match(state.src, state.bMarks[start_line] + state.tShift[start_line])
    if match and not _LINK_DESTINATION.match(match[2][:2000]) and match[1].lower() not in state.env["link_labels"]:
        return False
    return reference(state, start_line, end_line, silent)


def _restore_extra_cells(state: StateCore) -> None:
    """Appends the cells beyond the header's count, which the parser drops, to the last cell of their row."""
    lines, line = state.src.split("\n"), ""
    cells: list[Token] = []
    for token in state.tokens:
        if token.type == "tr_open" and token.map:
            line, cells = lines[token.map[0]], []
        elif token.type == "inline":
            cells.append(token)
        elif token.type == "tr_close" and cells:
            extra = escapedSplit(re.sub(r"\A[\s>]*(?:(?:[-*+]|\d+[.)]) +(?=\|))?\|?", "", line))[len(cells) :]
            cells[-1].content = CELL_SEPARATOR.join(filter(None, map(str.strip, [cells[-1].content, *extra])))


def _render_html(parser: MarkdownIt, tokens: list[Token]) -> str:
    _number_list_items(tokens)
    _render_footnotes(tokens)
    for token in tokens:
        if token.type == "fence":
            _replace_with_html(token, "<hr>")
        elif token.type == "code_block" and is_prose(token.content):
            _replace_with_html(token, f"<pre>{escape(token.content)}</pre>")
        elif token.type == "html_block" and _UNCLOSED.search(token.content):
            token.content = MarkdownIt("js-default").render(token.content)
        elif token.children:
            _escape_literal_tags(token.children)
            _restore_literal_marks(token.children)
    return parser.renderer.render(tokens, parser.options, {})


def _replace_with_html(token: Token, html: str) -> None:
    token.type, token.content = "html_inline", html


def _number_list_items(tokens: Sequence[Token]) -> None:
    """Gives each item the number in the source, which may be a year, unless it only repeats the previous one."""
    previous_numbers: list[str] = []
    for token in tokens:
        if token.type == "ordered_list_open":
            previous_numbers.append("")
        elif token.type == "ordered_list_close":
            previous_numbers.pop()
        elif token.type == "list_item_open" and token.info:
            if token.info != previous_numbers[-1] or int(token.info) > 1:
                token.attrSet("value", token.info)
            previous_numbers[-1] = token.info


def _render_footnotes(tokens: Sequence[Token]) -> None:
    """Replaces the footnote tokens with HTML. If any label is not a number, the notes are numbered in order."""
    flattened = [item for token in tokens for item in (token, *(token.children or ()))]
    notes = [token for token in flattened if token.type in ("footnote_ref", "footnote_reference_open")]
    labels = {token.meta["label"]: token.meta["label"] for token in notes}
    if not all(label.isdecimal() for label in labels):
        labels = {label: str(number) for number, label in enumerate(labels, 1)}
    for token in flattened:
        if token.type == "footnote_ref":
            _replace_with_html(token, render_footnote_mark(labels[token.meta["label"]]))
        elif token.type == "footnote_reference_open":
            _replace_with_html(token, f'<ol role="doc-endnotes"><li value="{labels[token.meta["label"]]}">')
        elif token.type == "footnote_reference_close":
            _replace_with_html(token, "</li></ol>")


def _escape_literal_tags(tokens: Sequence[Token]) -> None:
    tags = [(token, _TAG.match(token.content.lower())) for token in tokens if token.type == "html_inline"]
    counts = Counter(match.groups() for _, match in tags if match)
    has_formula = counts["", "math"] == counts["/", "math"] > 0
    for token, match in tags:
        name = match[2] if match else ""
        is_paired = counts["", name] == counts["/", name] and name in _PAIRED_TAGS
        is_mathml = has_formula and name.startswith(("m", "semantics", "annotation"))
        if not (name in _INLINE_TAGS or is_paired or is_mathml or token.content.startswith("<!--")):
            token.content = escape(token.content)


def _restore_literal_marks(tokens: Sequence[Token]) -> None:
    """Keeps the asterisks of "2*3*4", which parse as emphasis, and the line break before a "[Name]:" turn."""
    is_literal: list[bool] = []
    for index, token in enumerate(tokens):
        previous = tokens[index - 1].content if index else ""
        following = tokens[index + 1].content if index + 1 < len(tokens) else ""
        if token.type in ("em_open", "strong_open"):
            follows_operand = re.search(r"(?:\d|\b[A-Za-z])\Z", previous[-2:]) is not None
            is_literal.append(follows_operand and re.match(r"\d|[A-Za-z]\b", following) is not None)
            if is_literal[-1]:
                _replace_with_html(token, token.markup)
        elif token.type in ("em_close", "strong_close") and is_literal.pop():
            _replace_with_html(token, token.markup)
        elif token.type == "softbreak" and _DEFINITION.match(following):
            token.type = "hardbreak"
