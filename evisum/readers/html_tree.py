"""Parses HTML, for web pages and for Markdown."""

import re

import lxml.html
from lxml import etree

from evisum_core.errors import InputError

_PAGE_END = re.compile(r"</(?:body|html)\s*>", re.IGNORECASE)  # Browsers show what follows, and the parser would not.
# Old pages open one on every line and close none, which would exceed the parser's depth limit.
_PLAIN_FONT_TAG = re.compile(r"<font(?![^<>]*(?:style|class|hidden|symbol|dings))(?:\s[^<>]*)?>", re.IGNORECASE)
_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def parse_html(html: str, label: str) -> lxml.html.HtmlElement:
    """Returns the tree of `html`, with a space for each character that XML does not allow."""
    parser = lxml.html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    root = etree.fromstring(_PLAIN_FONT_TAG.sub("", _PAGE_END.sub("", html)).encode(), parser)
    if root is None:
        raise InputError(f"{label} has no text")
    if fatal := parser.error_log.filter_from_fatals():  # The parser has given up on the rest.
        raise InputError(f"{label} cannot be read as HTML: {fatal[0].message.partition(',')[0].strip()}")
    for element in root.iter():
        if (text := element.text) and _NOT_IN_XML.search(text):
            element.text = _NOT_IN_XML.sub(" ", text)
        if (tail := element.tail) and _NOT_IN_XML.search(tail):
            element.tail = _NOT_IN_XML.sub(" ", tail)
    return root
