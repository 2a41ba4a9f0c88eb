"""Recognizes the elements of a web page that are not its article, by their tags, names and text."""

import functools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from lxml.html import HtmlElement

from evisum.readers.blocks import has_sentence_end
from evisum.readers.html_blocks import HEADING_TAGS, Segment

MIN_ARTICLE_CHARACTERS = 250  # Less text is likely a stray piece of the page.

_MIN_SENTENCE_CHARACTERS = 40
_MAX_WIDGET_PROSE_CHARACTERS = 200
_MAX_PREVIEW_CHARACTERS = 600
_MIN_PREVIEW_COUNT = 3
_MIN_CORE_PARAGRAPHS = 3
_MAX_LINK_SHARE = 0.5
_LANDMARK_ROLES = ("navigation", "contentinfo", "search", "dialog", "alertdialog", "menu", "toolbar")
# These hold prose that is not the article's, often more of it.
_COMMENT_NAMES = {"comment", "comments", "commentlist", "disqus"}
_UNRELATED_NAMES = {"gallery", "slideshow", "carousel", "lightbox", "cookie", "cookies", "consent"}
_PROMOTION_NAMES = {
    *("ad", "ads", "advert", "advertisement", "advertising", "sponsored", "promo", "outbrain", "taboola"),
    *("newsletter", "subscribe", "signup", "login", "paywall", "modal", "popup", "pullquote"),
}
_WIDGET_NAMES = {
    *("share", "sharing", "sharedaddy", "social", "related", "recommended", "recirc", "recirculation"),
    *("nav", "navigation", "navbox", "menu", "breadcrumb", "breadcrumbs", "pagination", "pager", "toc", "toolbar"),
    *("sidebar", "widget", "banner", "footer", "tags", "meta", "byline", "author", "bio", "tools", "button", "btn"),
    *("skip", "print", "noprint", "popular", "trending"),
}
_STATE_NAMES = {"has", "with", "no", "tag", "category", "format", "open", "enabled", "closed"}  # "has-comments"


class PageStatistics:
    """Character counts for each element, its descendants included."""

    def __init__(self, root: HtmlElement, segments: Sequence[Segment]) -> None:
        self.root = root
        self._descendants = list(root.iterdescendants())
        prose = [segment for segment in segments if is_prose_segment(segment)]
        self.lengths = self.sum_by_subtree((segment.element, segment.length) for segment in segments)
        self.link_lengths = self.sum_by_subtree((segment.element, segment.link_length) for segment in segments)
        self.prose_lengths = self.sum_by_subtree((segment.element, segment.length) for segment in prose)
        self.title_counts = self.sum_by_subtree((item.element, 1) for item in segments if item.element.tag == "h1")
        self.body_counts = self.sum_by_subtree((item, 1) for item in root.iterfind(".//*[@itemprop='articleBody']"))
        self.paragraph_counts = Counter(item.element.getparent() for item in prose if item.element.tag == "p")
        # The element with the most paragraphs, and its ancestors.
        self.core_elements = {
            ancestor
            for parent, count in self.paragraph_counts.most_common(1)
            if count >= _MIN_CORE_PARAGRAPHS
            for ancestor in (parent, *parent.iterancestors())
        }
        # The elements that start before any substantial prose, which comments do not.
        self.leading_elements: set[HtmlElement] = set()
        total = 0
        for segment in prose:
            if total < MIN_ARTICLE_CHARACTERS / 2:
                self.leading_elements.update((segment.element, *segment.element.iterancestors()))
            total += segment.length

    def sum_by_subtree(self, values: Iterable[tuple[HtmlElement, int]]) -> Counter[HtmlElement]:
        totals: Counter[HtmlElement] = Counter()
        for element, value in values:
            totals[element] += value
        for element in reversed(self._descendants):
            if total := totals.get(element):
                totals[element.getparent()] += total
        return totals


def is_link_segment(segment: Segment) -> bool:
    return segment.link_length > _MAX_LINK_SHARE * segment.length


def is_prose_segment(segment: Segment) -> bool:
    is_long = segment.length >= _MIN_SENTENCE_CHARACTERS and not is_link_segment(segment)
    return is_long and any(has_sentence_end(block.text) for block in segment.blocks)


def is_unrelated(element: HtmlElement, page: PageStatistics) -> bool:
    """Tells whether `element` is navigation, or holds prose that could be mistaken for the article."""
    if not page.lengths[element] or element.tag in ("body", "main", *HEADING_TAGS) or page.body_counts[element]:
        return False
    if element.tag == "footer":
        return element.getparent().tag not in ("blockquote", "figure")
    other_prose_length = page.prose_lengths[page.root] - page.prose_lengths[element]
    if element.tag == "nav" or element.get("role") in _LANDMARK_ROLES:  # An unclosed tag may hold the article.
        return other_prose_length > 0 or page.prose_lengths[element] < MIN_ARTICLE_CHARACTERS
    if page.title_counts[element] or other_prose_length < MIN_ARTICLE_CHARACTERS / 2:
        return False
    names = _get_names(element, page)
    if names & _COMMENT_NAMES and element not in page.leading_elements:
        return True
    return element not in page.core_elements and (bool(names & _UNRELATED_NAMES) or _is_preview_list(element, page))


def is_widget(element: HtmlElement, page: PageStatistics) -> bool:
    """Tells whether `element` is a form, an advertisement, a row of buttons or the like. A name alone is not enough."""
    if not page.lengths[element]:
        return False
    prose_length, names = page.prose_lengths[element], _get_names(element, page)
    is_aside = element.tag == "aside" or element.get("role") == "complementary"
    if element.tag == "form" or names & _PROMOTION_NAMES:
        return prose_length < _MAX_PREVIEW_CHARACTERS
    if prose_length >= _MAX_WIDGET_PROSE_CHARACTERS and not is_aside:
        return False
    return (is_aside or bool(names & _WIDGET_NAMES)) and (not prose_length or page.link_lengths[element] > 0)


def is_authored_section(element: HtmlElement, page: PageStatistics) -> bool:
    """Tells whether `element` is a heading and its own paragraphs. Comments and galleries nest theirs more deeply."""
    if not len(element) or element[0].tag not in HEADING_TAGS or not page.prose_lengths[element]:
        return False
    return 2 * sum(page.prose_lengths[child] for child in element.iterfind("p")) >= page.prose_lengths[element]


def find_subtrees(root: HtmlElement, predicate: Callable[[HtmlElement], bool]) -> set[HtmlElement]:
    """Returns the descendants of `root` that satisfy `predicate`, with their own descendants."""
    elements: set[HtmlElement] = set()
    for element in root.iterdescendants():
        if element.getparent() in elements or predicate(element):
            elements.add(element)
    return elements


def _is_preview_list(element: HtmlElement, page: PageStatistics) -> bool:
    """Tells whether `element` lists other articles, each with a heading, a link and an excerpt, apart from the text."""
    if len(element) < _MIN_PREVIEW_COUNT or element.tag == "ol" or element in page.leading_elements:
        return False
    items = [item for item in element if page.lengths[item]]
    linked_items = (item for item in items if page.link_lengths[item] and page.lengths[item] <= _MAX_PREVIEW_CHARACTERS)
    preview_count = sum(_is_preview(item, page) for item in linked_items)
    if preview_count < max(_MIN_PREVIEW_COUNT, 0.7 * len(items)):
        return False
    ancestors = list(element.iterancestors())
    if any(ancestor.tag in ("article", "main") or ancestor.get("itemprop") == "articleBody" for ancestor in ancestors):
        return False
    owner = next(item for item in ancestors if page.prose_lengths[item] > page.prose_lengths[element])
    return owner not in page.paragraph_counts


def _is_preview(item: HtmlElement, page: PageStatistics) -> bool:
    heading = next(item.iterdescendants(*HEADING_TAGS), None)
    return heading is not None and (item.tag in ("li", "article") or page.link_lengths[heading] > 0)


def _get_names(element: HtmlElement, page: PageStatistics) -> frozenset[str]:
    """Returns the words of the element's class and id, except those that name the topic of a section."""
    if not is_authored_section(element, page):
        return _split_names(f"{element.get('class', '')} {element.get('id', '')}")
    names = _split_names(element.get("class", ""))
    return names & _PROMOTION_NAMES if element.tag == "section" else names


@functools.lru_cache(maxsize=1024)
def _split_names(names: str) -> frozenset[str]:
    groups = ({word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+", name)} for name in names.split())
    return frozenset(word for words in groups if not words & _STATE_NAMES for word in words)
