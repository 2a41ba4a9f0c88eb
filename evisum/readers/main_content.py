"""Selects the main content among the segments of a web page.

trafilatura locates the article. Its own text is not used, since it drops formulas, leads and lists, and any element
with a word such as "share" in its name. Instead, everything within the located element is kept but for boilerplate.
"""

import copy
import re
import warnings
from collections import Counter
from collections.abc import Sequence
from itertools import compress

from lxml import etree
from lxml.html import HtmlElement

from evisum.blocks import BlockKind
from evisum.readers import boilerplate
from evisum.readers.blocks import has_sentence_end
from evisum.readers.boilerplate import MIN_ARTICLE_CHARACTERS, PageStatistics, find_subtrees
from evisum.readers.html_blocks import HEADING_TAGS, NOTE_KINDS, UNRENDERED_TAGS, Segment

with warnings.catch_warnings(action="ignore"):  # Its downloader, which is not used, asks for proxy support.
    import trafilatura

_MIN_CONTAINER_SHARE = 0.9  # Of the located text.
_MARKER = re.compile(r"⟦(\d{1,9})⟧")


def select_main_content(root: HtmlElement, segments: Sequence[Segment]) -> list[Segment]:
    """Returns those of `segments` that belong to the article. The text of the tree under `root` is changed."""
    page = PageStatistics(root, segments)
    unrelated = find_subtrees(root, lambda element: boilerplate.is_unrelated(element, page))
    candidates = [item for item in segments if item.element not in unrelated or item.blocks[0].kind in NOTE_KINDS]
    located = _locate_article(candidates, unrelated, page)
    located_lengths = page.sum_by_subtree((candidates[index].element, candidates[index].length) for index in located)
    if located_lengths[root] < MIN_ARTICLE_CHARACTERS:
        return candidates or list(segments)
    container = _find_container(root, located_lengths)
    scope = _find_scope(container, page)
    in_container, in_scope = set(container.iter()), set(scope.iter())
    widgets = find_subtrees(
        scope, lambda item: 2 * located_lengths[item] < located_lengths[root] and boilerplate.is_widget(item, page)
    )
    sections = find_subtrees(
        scope, lambda item: item.getparent() is container.getparent() and boilerplate.is_authored_section(item, page)
    )
    indices = [index for index in located if candidates[index].element in in_container]
    first_index, last_index = min(indices), max(indices)

    def is_content(index: int, segment: Segment) -> bool:
        element, kind = segment.element, segment.blocks[0].kind
        if kind is BlockKind.FOOTNOTE:
            return True
        if index in located:
            return element in in_scope or boilerplate.is_prose_segment(segment)
        if element.tag == "h1" and element in in_scope and index < last_index:
            return True
        if element not in in_scope or element in widgets:
            return False
        if element not in in_container and element not in sections and kind is not BlockKind.REFERENCE:
            if scope.tag not in ("article", "main"):
                return boilerplate.is_prose_segment(segment) and index < first_index
            is_data = kind in (BlockKind.LIST_ITEM, BlockKind.TABLE_ROW, BlockKind.CAPTION) and not segment.link_length
            return is_data or boilerplate.is_prose_segment(segment)
        if kind is not BlockKind.PARAGRAPH and (first_index < index < last_index or kind is not BlockKind.LIST_ITEM):
            return True
        return not boilerplate.is_link_segment(segment) or has_sentence_end(segment.blocks[-1].text)

    is_selected = [is_content(index, segment) for index, segment in enumerate(candidates)] + [False]
    for index in reversed(range(first_index + 1, len(candidates))):  # A heading goes with what follows it.
        element = candidates[index].element
        if element.tag in HEADING_TAGS and index not in located and element in in_scope and element not in widgets:
            is_selected[index] = is_selected[index + 1] or (is_selected[index] and index < last_index)
    return list(compress(candidates, is_selected))


def _locate_article(segments: Sequence[Segment], unrelated: set[HtmlElement], page: PageStatistics) -> set[int]:
    """Returns the indices of the article's `segments`: a body that the page declares overrules the extractor."""
    bodies = find_subtrees(page.root, lambda element: element.get("itemprop") == "articleBody")
    declared = {
        index for index, item in enumerate(segments) if item.element in bodies and boilerplate.is_prose_segment(item)
    }
    extracted = _trace_extraction(page.root, segments, unrelated)
    is_substantial = sum(segments[index].length for index in declared) >= MIN_ARTICLE_CHARACTERS
    return declared if is_substantial and 2 * len(declared & extracted) < len(declared) else declared | extracted


def _trace_extraction(root: HtmlElement, segments: Sequence[Segment], unrelated: set[HtmlElement]) -> set[int]:
    """Returns the indices of the `segments` that trafilatura extracts, by tracing a marker in the text of each."""
    for index, segment in enumerate(segments):
        if node := segment.longest_node:
            text = _MARKER.sub("", getattr(node.element, node.attribute)).rstrip()
            setattr(node.element, node.attribute, f"{text}⟦{index}⟧ ")
    for element in unrelated:
        element.text, element.tail = None, None if element.getparent() in unrelated else element.tail
    tree = copy.deepcopy(root)
    etree.strip_elements(tree, *UNRENDERED_TAGS, with_tail=False)
    options = trafilatura.settings.Extractor(comments=False)
    options.min_extracted_size = 1  # Below this it falls back on the page's bare text.
    extract = trafilatura.bare_extraction(tree, options=options)
    if not isinstance(extract, trafilatura.settings.Document):
        return set()
    return {index for index in map(int, _MARKER.findall("".join(extract.body.itertext()))) if index < len(segments)}


def _find_container(root: HtmlElement, located_lengths: Counter[HtmlElement]) -> HtmlElement:
    """Returns the innermost element that holds nearly all of the located text."""
    minimum = _MIN_CONTAINER_SHARE * located_lengths[root]
    container = [element for element in root.iter() if located_lengths[element] >= minimum][-1]
    is_single_block = container.tag in ("p", "pre", "blockquote", "ul", "ol", "dl")
    return container.getparent() if is_single_block else container


def _find_scope(container: HtmlElement, page: PageStatistics) -> HtmlElement:
    """Returns the element that may hold the title and the lead: an article, one with a title, or else the parent."""
    ancestors = [container, *container.iterancestors()]
    scopes = (element for element in ancestors if element.tag in ("article", "main") or page.title_counts[element])
    return next(scopes, ancestors[:2][-1])
