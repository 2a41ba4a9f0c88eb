"""The names, numbers and quotations of a summary that its evidence lacks."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate

import regex

from evisum.citations.names import Named
from evisum.citations.numbers import Stated, numbers
from evisum_core.text import Span, plain_words

_QUOTATION = regex.compile(r"(?<!\w)(?:[\"“][^\"“”\s][^\"“”]{0,999}[\"”]|['‘]\S.{0,999}?['’])(?!\w)")


def lacking_mentions(claims: Sequence[str], evidence: Sequence[str]) -> list[list[str]]:
    """For each claim, as it writes them and in its order."""
    text = " ".join(evidence)
    named, stated, wording = Named(evidence), Stated(text), _spaced(text)
    spans = [
        [*named.lacking(claim), *(n.span for n in numbers(claim) if n not in stated and _cut(claim, n.span) != "one")]
        for claim in claims
    ]
    for index, span in _quotations(claims):
        if (words := _spaced(_cut(claims[index], span))).strip() and words not in wording:
            spans[index].append(span)
    return [
        list(dict.fromkeys(claim[start:end] for start, end in sorted(found)))
        for claim, found in zip(claims, spans, strict=True)
    ]


def _quotations(claims: Sequence[str]) -> Iterator[tuple[int, Span]]:
    """One that runs over several claims comes in a piece for each."""
    starts = list(accumulate((len(claim) + 1 for claim in claims), initial=0))
    for found in _QUOTATION.finditer(" ".join(claims)):
        for index in range(bisect_right(starts, found.start()) - 1, bisect_right(starts, found.end() - 1)):
            yield index, Span(max(found.start() - starts[index], 0), found.end() - starts[index])


def _cut(text: str, span: Span) -> str:
    return text[span.start : span.end].lower()


def _spaced(text: str) -> str:
    return f" {' '.join(plain_words(text))} "
