"""Names in a text, found by their capitals."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

import regex

from evisum.citations.words import DIGITS, FUNCTION_WORDS
from evisum_core.text import Span, plain_words

_MONTHS = "January February March April May June July August September October November December"
_DAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
_IN_FULL = {month[:3]: month for month in _MONTHS.lower().split()} | {"sept": "september"}
_DATE = rf"(?:{'|'.join(f'{_MONTHS} {_DAYS}'.split())})\b"
_CAPITALIZED = rf"(?!{_DATE})\p{{Lu}}[\p{{L}}\p{{M}}\d]*(?:[-.'’]\p{{Lu}}[\p{{L}}\p{{M}}\d]*)*"
_NAME = regex.compile(rf"\b(?:{_DATE}|{_CAPITALIZED}(?: {_CAPITALIZED})*)")
_DOT_IN_ACRONYM = regex.compile(r"(?<=\b\p{L})\.(?=\p{L}\b)")
_NO_NAMES = (FUNCTION_WORDS - {"may"}) | {*DIGITS, "i", "we", "you", "mr", "mrs", "ms", "dr"}
_OPENERS = (
    "all almost although among another any around because before both despite during each earlier even every few "
    "former here how however if instead just last later many meanwhile more most much new next no none not now once "
    "only other others our people police several since so some still such though today under unlike until video what "
    "when where while why without women yet your"
)
# Whether a sentence's first word is likely to have its capital for that reason alone.
_ORDINARY = regex.compile(rf"{'|'.join(_OPENERS.split())}|\w{{4,}}(?:ly|ing|ed|ists|ers|ors|als|ents|ions|ies|ds)")
_ENDING = regex.compile(r"(?<=\w{3})(?:e?rs?|e?s|e?d|ing|e)$")


class Named:
    """The words of some sentences, whatever their case."""

    def __init__(self, sentences: Sequence[str]) -> None:
        self._holders: defaultdict[str, set[int]] = defaultdict(set)
        for index, sentence in enumerate(sentences):
            for word in _words(sentence):
                self._holders[word].add(index)
        self._roots = {_ENDING.sub("", word) for word in self._holders}

    def lacking(self, claim: str) -> Iterator[Span]:
        """Each word of a name must share a sentence with the next, so two people do not make a third."""
        opening = regex.match(r"\W*", claim).end()  # type: ignore[union-attr]
        for found in _NAME.finditer(claim):
            words = _words(found[0])
            if found.start() == opening and words and self._is_ordinary(words[0], alone=len(words) == 1):
                words = words[1:]
            holders = [self._holders.get(word, set()) for word in words if word not in _NO_NAMES]
            if not all(holders) or any(first.isdisjoint(second) for first, second in pairwise(holders)):
                yield Span(*found.span())

    def _is_ordinary(self, word: str, alone: bool) -> bool:
        is_inflection = (alone or word not in self._holders) and _ENDING.sub("", word) in self._roots
        return is_inflection or bool(_ORDINARY.fullmatch(word))


def _words(text: str) -> list[str]:
    return [_IN_FULL.get(word, word) for word in plain_words(_DOT_IN_ACRONYM.sub("", text))]
