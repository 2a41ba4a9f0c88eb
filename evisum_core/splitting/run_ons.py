"""Finds sentence boundaries that have no final punctuation, as in captions, messages and text that lost its lines."""

import re
from collections.abc import Iterator, Sequence

from evisum_core.splitting import lexicon

_SEPARATOR = re.compile(r"[-=_*~#]{4,}")
_ADDRESS = re.compile(r"[<(\[]?(?:https?://|www\.|[\w.+-]{1,64}@\w)")
_EMOTICONS = frozenset([":)", ":-)", ":(", ":-(", ";)", ";-)", "=)"])
_CONTRACTION = re.compile(r"['’](?:s|re|ll|ve|d)$")
_TIMESTAMP = re.compile(r"\d{1,4}[/.-]\d\d?[/.-]\d{2,4},? \d\d?:\d\d(?::\d\d)?")
_OPENING_QUOTES = "\"“'‘"
_CLOSERS = ")]>\"”'’"
_MAX_SALUTATION_WORDS = 4


def find_run_on_ends(words: Sequence[str], start: int, end: int) -> Iterator[int]:
    """Yields the exclusive end index of each sentence in `words[start:end]`, which punctuation does not divide."""
    for index in range(start + 1, end - 1):
        if words[index][0].isupper() and _starts_sentence(words, start, index):
            yield (start := index)
    yield end


def _starts_sentence(words: Sequence[str], start: int, index: int) -> bool:
    """Returns whether the capitalized word at `index` ends the sentence that begins at `start`."""
    previous, word = words[index - 1 : index + 1]
    if not previous.isalpha():
        if previous[-1] in ":;":
            return False
        if previous in _EMOTICONS:
            return True
        if _SEPARATOR.fullmatch(previous):
            return index - start > 1 and not _is_blank(words, index)
        if previous[-1] != "," and _ADDRESS.match(previous):
            return word == "I" or _is_clause_opener(word)
    if previous in ("AM", "PM") and _TIMESTAMP.fullmatch(" ".join(words[max(index - 3, start) : index - 1])):
        return word.lower() not in lexicon.TIME_QUALIFIERS and not word.isupper()
    if not _is_clause_opener(word) or _is_title_word(words, index):
        return False
    if previous[-1] == ",":
        is_greeting = words[start] in lexicon.SALUTATIONS and index - start <= _MAX_SALUTATION_WORDS
        return is_greeting or (index - start == 1 and previous.istitle() and not _is_clause_opener(previous))
    stem = previous.rstrip(_CLOSERS)
    is_label = index - start == 1 or (index - start == 2 and previous[0].isdecimal())  # As in "Figure 2 The pier".
    if is_label or not stem[-1:].isalnum() or stem.endswith(("'s", "’s")):
        return False
    return previous.lower() not in lexicon.CONTINUATION_WORDS and previous.lower() not in lexicon.TITLE_INTRODUCERS


def _is_title_word(words: Sequence[str], index: int) -> bool:
    """Returns whether the capitalized function word at `index` may belong to a name or to the title of a work."""
    previous, word, following = words[index - 1 : index + 2]
    if not (following[0].islower() or following == "I"):  # As in "told The Times".
        return True
    if following in ("the", "to", "of") and index + 2 < len(words) and words[index + 2][0].isupper():
        return True
    if previous[0] in _OPENING_QUOTES:
        return previous[-1] not in _CLOSERS
    return previous.istitle() and previous.isalpha() and _get_key(word) not in lexicon.COMMON_OPENERS


def _is_clause_opener(word: str) -> bool:
    """Returns whether `word` is a function word that has a capital letter only at the start of a sentence."""
    return _get_key(word) in lexicon.FUNCTION_WORDS and word[1:].islower()


def _get_key(word: str) -> str:
    """Returns `word` as the lexicon lists it: in lower case, without a contracted verb or a comma."""
    return (word if word.isalpha() else _CONTRACTION.sub("", word.rstrip(","))).lower()


def _is_blank(words: Sequence[str], index: int) -> bool:
    """Returns whether the separator before `index` replaces a word, as a blank to fill in or a censored word does."""
    return words[index - 1][0] in "_*" and words[index - 2].islower()
