"""Words and sentences, with their offsets in the source text."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import regex

from evisum_core.errors import InputError
from evisum_core.splitting.lengths import find_unit_ends
from evisum_core.splitting.lines import find_segment_starts
from evisum_core.splitting.markers import detect_line_kind as detect_line_kind
from evisum_core.splitting.punctuation import find_punctuated_ends
from evisum_core.splitting.run_ons import find_run_on_ends

_WORD = re.compile(r"[^\s\ufeff]+")  # A byte-order mark counts as white space.
_PLAIN_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+")
_QUOTATION = re.compile(r'"(?: ([^"]*) |[^"]*)"')  # The group is that of one with spaces inside its marks.
_SPACED_INNER_POINT = regex.compile(r"(?<=(?<!\d)\d{1,3})\. (?=\d)|\. (?=(?:com|org|gov|edu|co\. uk)\b)")
_SENTENCE_START = regex.compile(r"(?<=^|[.!?][ \"”’')]{0,4} [\"“‘(]?)\p{Ll}")
# A full stop between two words of prose, as in "fares are frozen.Tickets are sold".
# After a determiner, "pathlib.Path" is an identifier.
_MISSING_SPACE = regex.compile(
    r"\.(?=\p{Lu}\p{Ll}{1,20},?\s{1,9}\p{Ll})"
    r"(?<=\p{Ll}(?<!\s(?:a|an|the|use|uses|call|calls|import))\s{1,9}\p{Ll}{3,20}\.)"
)
_SURROGATE = re.compile("[\ud800-\udfff]")


class Span(NamedTuple):
    """A range of code points: `text[start:end]`."""

    start: int
    end: int


def collapse_spaces(text: str) -> str:
    """The text as models read it: each run of white space is one space."""
    return " ".join(text.replace("\ufeff", " ").split())


def ink(text: str) -> int:
    """How many of its characters are not white space."""
    return len(collapse_spaces(text).replace(" ", ""))


def source_positions(text: str, span: Span) -> list[int]:
    """Where in `text` each character of the span's `collapse_spaces` stands, and -1 for each space."""
    return [at for word in _WORD.finditer(text, *span) for at in (-1, *range(*word.span()))][1:]


def plain_words(text: str) -> list[str]:
    """Lower-case runs of letters and digits, for measuring overlap."""
    return _PLAIN_WORD.findall(text.lower())


def ngrams(words: Sequence[str], n: int) -> list[tuple[str, ...]]:
    return list(zip(*(words[start:] for start in range(n)), strict=False))


def require_unicode(text: str) -> None:
    """Refuses half of a surrogate pair, which a JSON escape can hold and UTF-8 cannot."""
    if found := _SURROGATE.search(text):
        raise InputError(f"the text has a broken character (U+{ord(found[0]):04X}) at offset {found.start()}")


def sentence_spans(text: str) -> list[Span]:
    """Ordered spans that together hold every character but white space.

    Final punctuation, a blank line, a list item, a speaker's turn and a headline end a sentence; a line break that
    only wraps the text does not. Joining the sentences with spaces gives `collapse_spaces(text)`, but for a space that
    the author omitted after a full stop.
    """
    text = text.replace("\ufeff", " ")
    offsets = sorted({*find_segment_starts(text), *(match.end() for match in _MISSING_SPACE.finditer(text)), len(text)})
    return [span for start, end in pairwise(offsets) for span in _split_segment(text, start, end)]


def sentence_texts(text: str, spans: Sequence[Span] | None = None) -> list[str]:
    """The sentences as models read them."""
    return [collapse_spaces(text[start:end]) for start, end in (sentence_spans(text) if spans is None else spans)]


def summary_sentences(summary: str) -> list[str]:
    """A summary's lines, which is how corpora store its sentences, or its sentences if it is one line."""
    lines = [line for line in map(collapse_spaces, summary.splitlines()) if line]
    return lines if len(lines) > 1 else split_summary_line(summary)


def split_summary_line(line: str) -> list[str]:
    """Splits a summary into sentences, also one in lower case, as a model with an uncased vocabulary generates it."""
    return sentence_texts(line, sentence_spans(_simulate_casing(line) if line.islower() else line))


def _simulate_casing(text: str) -> str:
    """Returns a text of the same length with the cues that the splitter needs, which WordPiece decoding loses.

    A word after final punctuation is capitalized, quotation marks join their words, and "2. 5" is one word.
    """
    text = _QUOTATION.sub(lambda match: f'"A{match[1]}""' if match[1] else match[0], text)
    text = _SPACED_INNER_POINT.sub(".0", text)
    return _SENTENCE_START.sub(lambda match: match[0].upper()[0], text)


def _split_segment(text: str, start: int, end: int) -> Iterator[Span]:
    """Yields the sentences of `text[start:end]`, in which a line break is ordinary white space."""
    words = text[start:end].split()
    first, offset = 0, start
    for last in _find_sentence_ends(words):
        sentence_start = offset = text.index(words[first], offset)
        last_word = words[last - 1]
        # Searching only for the last word is faster than locating every word, but it may also occur earlier.
        for _ in range(" ".join(words[first:last]).count(last_word)):
            offset = text.index(last_word, offset) + len(last_word)
        yield Span(sentence_start, offset)
        first = last


def _find_sentence_ends(words: Sequence[str]) -> Iterator[int]:
    """Yields the exclusive end index of each sentence: by punctuation, then by capitalization, then by length."""
    start = 0
    for punctuated_end in find_punctuated_ends(words):
        for end in find_run_on_ends(words, start, punctuated_end):
            yield from find_unit_ends(words, start, end)
            start = end
