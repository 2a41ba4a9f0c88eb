"""Numbers in a text, by their value, however they are written."""

from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

import regex

from evisum.citations.words import DIGITS
from evisum_core.text import Span

_POWERS = {"hundred": 2, "thousand": 3, "million": 6, "billion": 9, "trillion": 12, "bn": 9}
_UNCLEAR_POWERS = {"k": 3, "m": 6}  # Or a unit, as in 100m.
_TENS, _ONES = "|".join(list(DIGITS)[19:]), "|".join(list(DIGITS)[:9])
_NUMBER = regex.compile(
    rf"(?:(?P<currency>\p{{Sc}}) ?)?"
    rf"(?:(?P<digits>\d+(?:[.,:]\d+)*)|\b(?P<word>{_TENS})[- ](?P<word>{_ONES})\b|\b(?P<word>{'|'.join(DIGITS)})\b)"
    rf"(?:(?P<power>[km])\b|(?:[- ]?(?P<power>{'|'.join(_POWERS)})\b)+)?(?P<percent> ?%| per ?cent\b)?",
    regex.IGNORECASE,
)
_DECIMAL = regex.compile(r"\d+(?:\.\d+)?")
_GAP = regex.compile(r"(?<=\d[.,:]) (?=\d)")  # Tokenizers and scanners leave "3, 500".


class Number(NamedTuple):
    span: Span
    values: set[Decimal | str]  # each that it could mean
    unit: str  # a currency's sign, "%", or none


def numbers(text: str) -> Iterator[Number]:
    for found in _NUMBER.finditer(text):
        words = (int(DIGITS.get(word.lower(), 0)) for word in found.captures("word"))
        written, powers = (found["digits"] or str(sum(words))).replace(",", ""), found.captures("power")
        values: set[Decimal | str] = {written}  # A time or a version has no value but its text.
        if _DECIMAL.fullmatch(written):
            readings = (_POWERS, _POWERS | _UNCLEAR_POWERS)
            values = {Decimal(f"{written}e{sum(r.get(power.lower(), 0) for power in powers)}") for r in readings}
        yield Number(Span(*found.span()), values, "%" if found["percent"] else found["currency"] or "")


class Stated:
    """The numbers of a text."""

    def __init__(self, text: str) -> None:
        found = numbers(f"{text}\n{_GAP.sub('', text)}")
        self._amounts = {(value, number.unit) for number in found for value in number.values}
        self._values = {value for value, _ in self._amounts}

    def __contains__(self, number: Number) -> bool:
        """A currency may be spelled out or left unsaid, and may not be another."""
        if not number.unit:
            return not self._values.isdisjoint(number.values)
        units = ["%"] if number.unit == "%" else [number.unit, ""]
        return any((value, unit) in self._amounts for value in number.values for unit in units)
