"""Divides a long run of words without sentence punctuation, such as a speech transcript, into sentence-sized units."""

from collections.abc import Iterator, Sequence

from evisum_core.splitting import lexicon

_MAX_UNPUNCTUATED_WORDS = 60
_WORDS_PER_MARK = 20  # Each comma or other mark allows a sentence this many more words.
_MAX_WORDS = 250
_MIN_UNIT_WORDS, _TARGET_UNIT_WORDS, _MAX_UNIT_WORDS = 10, 22, 36
_CLAUSE_MARKS = ",;:.!?"
_DISCOURSE_MARKERS = frozenset(
    ["anyway", "but", "finally", "however", "meanwhile", "next", "now", "okay", "so", "then"]
)
_CONJUNCTIONS = frozenset(["after", "although", "and", "because", "if", "or", "since", "when", "which", "while"])
_SUBJECTS = frozenset(["he", "i", "it", "she", "that", "there", "they", "this", "we", "you"])


def find_unit_ends(words: Sequence[str], start: int, end: int) -> Iterator[int]:
    """Yields the exclusive end index of each unit of `words[start:end]`: only `end` for a plausible sentence."""
    if end - start > _MAX_UNPUNCTUATED_WORDS:
        mark_count = sum(word[-1] in _CLAUSE_MARKS for word in words[start:end])
        if end - start > min(_MAX_UNPUNCTUATED_WORDS + _WORDS_PER_MARK * mark_count, _MAX_WORDS):
            while end - start > _MAX_UNIT_WORDS:
                start = _choose_unit_end(words, start, end)
                yield start
    yield end


def _choose_unit_end(words: Sequence[str], start: int, end: int) -> int:
    """Returns the best clause boundary near the target length after `start`."""
    candidates = range(start + _MIN_UNIT_WORDS, min(start + _MAX_UNIT_WORDS, end - _MIN_UNIT_WORDS) + 1)
    return max(candidates, key=lambda index: _score_boundary(words, index) - abs(index - start - _TARGET_UNIT_WORDS))


def _score_boundary(words: Sequence[str], index: int) -> int:
    """Scores a boundary before `words[index]`, in words of deviation from the target length that it is worth."""
    previous, word, following = words[index - 1].lower(), words[index].lower(), words[index + 1].lower()
    if previous[-1] in _CLAUSE_MARKS:
        return 30 if previous[-1] == "," else 45
    if previous in lexicon.CONTINUATION_WORDS or previous in _DISCOURSE_MARKERS:
        return -15
    if word in _DISCOURSE_MARKERS and following != "that":
        return 20
    if word in _CONJUNCTIONS:
        return 16 if following in _SUBJECTS or following in _DISCOURSE_MARKERS else 12
    return 3 if word in _SUBJECTS else 0
