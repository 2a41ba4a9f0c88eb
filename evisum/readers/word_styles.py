"""Resolves the formatting of a DOCX file through its styles."""

import re
from typing import NamedTuple

from lxml import etree

from evisum.blocks import BlockKind
from evisum.readers.word_package import get_attribute, is_enabled

type Properties = dict[str, str]

_MAX_INHERITANCE_DEPTH = 32  # Also ends a cycle.
# By the style's name, which is English for built-in styles in every language of Word.
_STYLE_KINDS = {
    re.compile(r"title"): BlockKind.TITLE,
    re.compile(r"heading ?\d|subtitle|toc heading"): BlockKind.HEADING,
    re.compile(r".*caption"): BlockKind.CAPTION,
    re.compile(r".*bibliography|references?|toc \d|table of figures"): BlockKind.REFERENCE,
    re.compile(r"(?:source )?code(?: block)?|html preformatted|macro(?: text)?"): BlockKind.CODE,
    re.compile(r"list(?: bullet| number| continue)?(?: \d)?"): BlockKind.LIST_ITEM,
}


class Style(NamedTuple):
    name: str
    kind: BlockKind | None
    paragraph_properties: Properties
    run_properties: Properties


class Styles:
    def __init__(self, root: etree._Element) -> None:
        self._elements = {get_attribute(style, "styleId"): style for style in root.iterfind("style")}
        self._cache: dict[str, Style] = {}
        self.default_paragraph_style_id = next(
            (
                style_id
                for style_id, style in self._elements.items()
                if get_attribute(style, "type") == "paragraph" and is_enabled(get_attribute(style, "default", "0"))
            ),
            "",
        )

    def resolve_style(self, style_id: str) -> Style:
        """Returns the style `style_id` with everything that it inherits."""
        if style_id not in self._cache:
            chain: list[etree._Element] = []
            element = self._elements.get(style_id)
            while element is not None and len(chain) < _MAX_INHERITANCE_DEPTH:
                chain.append(element)
                element = self._elements.get(get_attribute(element.find("basedOn")))
            names = [get_attribute(style.find("name")).lower() for style in chain] or [style_id.lower()]
            kinds = (kind for name in names for pattern, kind in _STYLE_KINDS.items() if pattern.fullmatch(name))
            resolved = Style(names[0], next(kinds, None), {}, {})
            for style in reversed(chain):
                resolved.paragraph_properties.update(read_properties(style.find("pPr")))
                resolved.run_properties.update(read_properties(style.find("rPr")))
            self._cache[style_id] = resolved
        return self._cache[style_id]


def read_properties(element: etree._Element | None) -> Properties:
    """Returns the values in a `pPr` or `rPr` element by tag, with `numPr` flattened and `rFonts` as "font"."""
    properties = {}
    for child in () if element is None else element:
        if child.tag == "numPr":
            properties.update(read_properties(child))
        elif child.tag != "rFonts":
            properties[child.tag] = get_attribute(child)
        elif font := get_attribute(child, "asciiTheme") or get_attribute(child, "ascii"):
            properties["font"] = font
    return properties
