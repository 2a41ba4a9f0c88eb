"""A result as text for a terminal."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator

from evisum.result import Claim, Result
from evisum_core.tables import printable

WEAK_SUPPORT = 0.3
_MOST_LISTED = 30


def as_text(result: Result, extractive: bool, titled: bool, explain: bool) -> str:
    """The summary, a claim a line, then the sentences that it cites. An extract is its own evidence."""
    lines = [f"== {result.id} =="] * titled
    if extractive:
        lines += [claim.text + _format_location(result, claim.cites[0]) for claim in result.claims]
    else:
        lines += [line for claim in result.claims for line in _claim(claim)] + ["", *_evidence(result)]
    lines += ["", *_explanation(result)] if explain else []
    lines += [f"Note: {warning}" for warning in result.warnings] + [""] * titled
    return "\n".join(map(printable, lines))


def _claim(claim: Claim) -> Iterator[str]:
    yield f"{claim.text} {''.join(f'[{index}]' for index in claim.cites)}".rstrip()
    if claim.unsupported:
        yield f"    ! Not in the evidence: {'; '.join(claim.unsupported)}"
    elif claim.support < WEAK_SUPPORT:
        yield f"    ! Weak support: {claim.support:.2f}"


def _evidence(result: Result) -> Iterator[str]:
    quotations, cited = result.quotations, {index for claim in result.claims for index in claim.cites}
    yield f"Evidence ({len(quotations)} of {len(result.sentences)} sentences, {len(cited)} cited):"
    yield from (f"[{index}] {quotations[index]}{_format_location(result, index)}" for index in sorted(cited))
    if others := [f"[{index}]" for index in quotations if index not in cited]:
        yield "Not cited: " + (" ".join(others) if len(others) <= _MOST_LISTED else f"{len(others)} more")


def _format_location(result: Result, index: int) -> str:
    return f" ({location})" if (location := result.sentences[index].format_location()) else ""


def _explanation(result: Result) -> list[str]:
    """A table of every sentence's terms, and of how many tokens' worth a pointer copied from it."""
    copied: defaultdict[int, float] = defaultdict(float)
    for token in result.tokens:
        for index, share in token.copied.items():
            copied[index] += share
    lines = [" " * 8 + "".join(f"{name:>10}" for name in ("score", "informs", "relevance", "novelty", "copied"))]
    for index, s in enumerate(result.sentences):
        values = s.score, s.informativeness, s.relevance, s.novelty, copied[index] if result.tokens else None
        cells = "".join(f"{'-':>10}" if value is None else f"{value:10.2f}" for value in values)
        opening = textwrap.shorten(result.text[s.start : s.end], 50, placeholder=" ...")
        lines.append(f"{'*' if s.selected else ' '}{f'[{index}]':>7}{cells}  {opening}")
    return lines
