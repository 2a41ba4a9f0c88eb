"""The main text of a saved web page."""

from collections.abc import Iterable

from evisum.blocks import SEPARATOR, join_blocks
from evisum.documents import Document, require_text
from evisum.readers.html_blocks import Segment, collect_blocks, extract_segments
from evisum.readers.html_styles import apply_styles
from evisum.readers.html_tree import parse_html
from evisum.readers.main_content import select_main_content
from evisum_core.errors import InputError


def read_html(html: str, label: str) -> Document:
    root = parse_html(html, label)
    omissions = ", ".join(sorted(apply_styles(root)))
    if not (segments := extract_segments(root)):
        raise InputError(f"{label} has no text; if scripts fill the page, print it to PDF from a browser")
    require_text(SEPARATOR.join(block.text for segment in segments for block in segment.blocks), label)
    selected = select_main_content(root, segments)
    text, blocks = join_blocks(collect_blocks(selected))
    warnings = [f"Left out: {omissions}."] if omissions else []
    if len(selected) < len(segments):
        share = max(1 - _count_characters(selected) / _count_characters(segments), 0.01)
        warnings.insert(0, f"{share:.0%} of the page was left out as navigation, comments or the like.")
    return Document(label, text, warnings=warnings or (), blocks=blocks)


def _count_characters(segments: Iterable[Segment]) -> int:
    return sum(segment.length for segment in segments)
