"""Applies a page's own CSS to its tree: removes hidden and struck text, and tags raised and lowered text."""

import contextlib
import re
from collections.abc import Iterable, Iterator
from typing import Any

import cssselect2
import tinycss2
from lxml import etree
from lxml.html import HtmlElement

from evisum.readers.formulas import get_local_name
from evisum.readers.symbols import decode_symbols, is_symbol_font

OMITTED_TAG = "omitted"  # An empty element in place of hidden or struck text.
LIST_STYLE_ATTRIBUTE = "data-list-style"

type _Declaration = tuple[str, str, bool]  # The property, its value, and whether it is important.

_PROPERTY_ALIASES = {"text-decoration-line": "text-decoration", "list-style-type": "list-style"}
_PROPERTIES = {"display", "visibility", "opacity", "font-size", "font-family", "vertical-align", "mso-hide"}
_PROPERTIES |= {"left", "text-indent", *_PROPERTY_ALIASES, *_PROPERTY_ALIASES.values()}
_ZERO = re.compile(r"0*\.?0+(?:[a-z]+|%)?")
_OFFSCREEN = re.compile(r"-\d{4,}(?:px|em|rem)|-\d{3}r?em")
_SCRIPT_TAGS = {"super": "sup", "sub": "sub"}
_STRUCK_TAGS = {"s", "strike", "del"}
# The utility classes of CSS frameworks, whose stylesheets are not saved within the page.
_HIDDEN_CLASSES = {"hidden", "d-none", "is-hidden"}
_SCREEN_READER_CLASSES = {"sr-only", "visually-hidden", "visuallyhidden", "screen-reader-text"}
_STRUCK_CLASSES = {"line-through", "text-decoration-line-through", "strikethrough"}
_RESPONSIVE_CLASS = re.compile(r"\b(?:sm|md|lg|xl)[:-](?:block|inline|flex|grid|table)")
# cssselect2 compiles a selector to Python, so it gets only short ones of plain names, with no `:has` or `~` to scan.
_SIMPLE_SELECTOR = r"""(?:[\w.#*-]|\\[:/.]|\[[\w-]+(?:[~^$*]?=["']?[\w -]*["']?)?\])"""
_COMPOUND_SELECTOR = rf"(?:{_SIMPLE_SELECTOR}|:not\({_SIMPLE_SELECTOR}{{1,60}}\)|:(?=[a-z])){{1,120}}+"
_SUPPORTED_SELECTOR = re.compile(rf"{_COMPOUND_SELECTOR}(?:[\s>+]+{_COMPOUND_SELECTOR}){{0,5}}")
_OTHER_MEDIA = re.compile(r"print|speech|max-(?:device-)?width|width ?<|prefers-|portrait|forced-|scripting")


def apply_styles(root: HtmlElement) -> set[str]:
    """Changes the tree under `root` in place. Returns the kinds of text that it removed."""
    _expose_formulas(root)
    styles = _compute_styles(root)
    # Scripts reveal these once the page has loaded.
    landmarks = root.xpath("//body | //main | //*[@role='main' or @itemprop='articleBody']")
    revealed = {ancestor for landmark in landmarks for ancestor in (landmark, *landmark.iterancestors())}
    omissions: set[str] = set()
    fonts: dict[HtmlElement, str] = {}
    walker = etree.iterwalk(root, events=("start",))
    omitted = []
    for _, element in walker:
        style = styles.get(element, {})
        classes = set(element.get("class", "").split())
        if element not in revealed and (omission := _get_omission(element, style, classes)):
            if element.text_content().strip():
                omissions.add(omission)
            omitted.append(element)
            walker.skip_subtree()
            continue
        if element.tag in ("span", "a", "font") and style.get("vertical-align") in _SCRIPT_TAGS:
            element.tag = _SCRIPT_TAGS[style["vertical-align"]]
        if "list-style" in style:
            element.set(LIST_STYLE_ATTRIBUTE, re.sub("[^a-z -]", "", style["list-style"]))
        font = style.get("font-family") or element.get("face") or fonts.get(element.getparent(), "")
        if is_symbol_font(font := font.partition(",")[0].strip("'\" ")):
            fonts[element] = font
    for element, font in fonts.items():
        element.text = element.text and decode_symbols(element.text, font)
        for child in element:
            child.tail = child.tail and decode_symbols(child.tail, font)
    for element in omitted:
        element.clear(keep_tail=True)
        element.tag = OMITTED_TAG
    return omissions


def _get_omission(element: HtmlElement, style: dict[str, str], classes: set[str]) -> str:
    decoration = style.get("text-decoration", "line-through" if element.tag in _STRUCK_TAGS else "")
    if "line-through" in decoration or element.tag == "del" or classes & _STRUCK_CLASSES:
        return "struck text"
    is_hidden_by_default = (
        element.get("hidden", "until-found") != "until-found"
        or (element.tag == "dialog" and "open" not in element.attrib)
        or (classes & _HIDDEN_CLASSES and not _RESPONSIVE_CLASS.search(element.get("class")))
    )
    is_hidden = (
        style.get("display", "none" if is_hidden_by_default else "") == "none"
        or style.get("visibility") in ("hidden", "collapse")
        or style.get("mso-hide") == "all"
        or _ZERO.fullmatch(style.get("opacity", ""))
        or _OFFSCREEN.fullmatch(style.get("left", ""))
        # A descendant may set these again. Screen readers get the "+" of "1+1/2" from such a class.
        or (not len(element) and _ZERO.fullmatch(style.get("font-size", "")))
        or (not len(element) and _OFFSCREEN.fullmatch(style.get("text-indent", "")))
        or (classes & _SCREEN_READER_CLASSES and re.search(r"[^\W\d]{2}", element.text or ""))
    )
    return "hidden text" if is_hidden else ""


def _expose_formulas(root: HtmlElement) -> None:
    """Renderers pair hidden MathML with a drawing that is marked `aria-hidden`. Keeps only the MathML."""
    for formula in [element for element in root.iter() if get_local_name(element) == "math"]:
        formula.tag = "math"
        wrapper = formula.getparent()
        if wrapper is None or len(wrapper) != 1 or (wrapper.text or "").strip() or (formula.tail or "").strip():
            continue
        for sibling in (wrapper.getnext(), wrapper.getprevious()):
            if sibling is not None and sibling.get("aria-hidden") == "true":
                sibling.clear(keep_tail=True)
                wrapper.attrib.clear()


def _compute_styles(root: HtmlElement) -> dict[HtmlElement, dict[str, str]]:
    """Returns the cascaded values of `_PROPERTIES` by element, from `style` elements and attributes."""
    declarations: dict[HtmlElement, list[_Declaration]] = {}
    if matcher := _build_matcher(root):
        for wrapper in cssselect2.ElementWrapper.from_html_root(root).iter_subtree():
            if matches := matcher.match(wrapper):
                declarations[wrapper.etree_element] = [item for *_, payload in matches for item in payload]
    parsed: dict[str, list[_Declaration]] = {}
    for element in root.iterfind(".//*[@style]"):
        if (source := element.get("style")) not in parsed:
            parsed[source] = _parse_declarations(source)
        declarations.setdefault(element, []).extend(parsed[source])
    return {
        element: {name: value for name, value, _ in sorted(items, key=lambda item: item[2])}
        for element, items in declarations.items()
    }


def _build_matcher(root: HtmlElement) -> cssselect2.Matcher | None:
    matcher, is_empty = cssselect2.Matcher(), True
    for sheet in root.xpath("//style[not(ancestor::noscript or ancestor::template)]"):
        if _OTHER_MEDIA.search(sheet.get("media", "")):
            continue
        for rule in _flatten_rules(tinycss2.parse_stylesheet(sheet.text or "", skip_comments=True)):
            # A stylesheet's zero opacity is nearly always the first frame of an animation.
            if declarations := [item for item in _parse_declarations(rule.content) if item[0] != "opacity"]:
                for selector in _compile_selectors(rule.prelude):
                    matcher.add_selector(selector, declarations)
                    is_empty = False
    return None if is_empty else matcher


def _compile_selectors(prelude: list[Any]) -> list[Any]:
    sources = tinycss2.serialize(token for token in prelude if token.type != "error")
    # A comma within parentheses belongs to an unsupported selector.
    sources = re.sub(r"\([^()]*\)", lambda match: match[0].replace(",", "!"), sources)
    supported = [source for source in sources.split(",") if _SUPPORTED_SELECTOR.fullmatch(source.strip())]
    selectors = []
    for source in supported:
        with contextlib.suppress(cssselect2.SelectorError):  # Browsers skip an invalid selector too.
            selectors += cssselect2.compile_selector_list(source)
    return [selector for selector in selectors if selector.pseudo_element is None]


def _flatten_rules(rules: Iterable[Any]) -> Iterator[Any]:
    """Yields the style rules that apply on a wide screen."""
    for rule in rules:
        if rule.type == "qualified-rule":
            yield rule
        elif rule.type == "at-rule" and rule.content and rule.lower_at_keyword in ("media", "layer"):
            query = "".join(token.serialize() for token in rule.prelude if token.type != "error")
            if not _OTHER_MEDIA.search(query):
                yield from _flatten_rules(tinycss2.parse_rule_list(rule.content, skip_comments=True))


def _parse_declarations(source: Any) -> list[_Declaration]:
    return [
        (
            _PROPERTY_ALIASES.get(item.lower_name, item.lower_name),
            tinycss2.serialize(token for token in item.value if token.type != "error").strip().lower(),
            item.important,
        )
        for item in tinycss2.parse_blocks_contents(source, skip_comments=True)
        if item.type == "declaration" and item.lower_name in _PROPERTIES
    ]
