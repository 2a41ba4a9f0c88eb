"""A result as the view reads it. Text is cut here, since JavaScript counts an emoji as two characters."""

import base64
import re
from bisect import bisect_left
from collections import defaultdict
from itertools import pairwise
from typing import Any

import numpy as np

from evisum.report import WEAK_SUPPORT
from evisum.result import SCORE_NAMES, Claim, Result
from evisum_core.scores import Matrix
from evisum_core.text import ink

State = dict[str, Any]


def whole_state(result: Result) -> State:
    return {"source": source_state(result), **selection_state(result), "claims": claims_state(result)}


def source_state(result: Result) -> State:
    """What no control changes. A row is a sentence with whatever precedes it, so the rows add up to the text."""
    rows = [
        {
            "text": result.text[start:end],
            "location": s.format_location(),
            "opens": result.text.count("\n", start, s.start) > 1,
        }
        for s, (start, end) in zip(result.sentences, pairwise(_edges(result)), strict=True)
    ]
    return {"title": result.id if isinstance(result.id, str) else f"Document {result.id}", "rows": rows}


def selection_state(result: Result) -> State:
    """`evidence` has each chosen row in pieces, of which every second one is marked."""
    edges, cuts = _edges(result), defaultdict[int, list[int]](list)
    for span in result.evidence:
        cuts[bisect_left(edges, span.end) - 1] += [span.start, span.end]
    scores = {name: [getattr(sentence, name) for sentence in result.sentences] for name in SCORE_NAMES}
    return {
        "evidence": {
            row: [result.text[a:b] for a, b in pairwise([edges[row], *inner, edges[row + 1]])]
            for row, inner in cuts.items()
        },
        "share": sum(map(ink, result.evidence_texts)) / ink(result.text),
        "scores": {name: np.round(values, 3).tolist() for name, values in scores.items() if None not in values},
        "matrices": list(map(_matrix, result.matrices)),
        "warnings": result.warnings,
    }


def claims_state(result: Result) -> list[State]:
    return [vars(claim) | {"pieces": _flagged(claim), "weak": claim.support < WEAK_SUPPORT} for claim in result.claims]


def _edges(result: Result) -> list[int]:
    return [0, *(sentence.end for sentence in result.sentences[:-1]), len(result.text)]


def _flagged(claim: Claim) -> list[str]:
    """In pieces, of which every second one is unsupported."""
    mentions = "|".join(map(_whole, sorted(claim.unsupported, key=len, reverse=True)))
    return re.split(f"({mentions})", claim.text) if mentions else [claim.text]


def _whole(mention: str) -> str:
    """A pattern that finds 3 in 3km and not in 30 or 3.5, and Ann not in Anna."""
    first, last = mention[0], mention[-1]
    before = r"(?<!\d)(?<!\d[.,:])" if first.isdigit() else r"(?<!\w)" * first.isalpha()
    after = r"(?![.,:]?\d)" if last.isdigit() else r"(?!\w)" * last.isalpha()
    return before + re.escape(mention) + after


def _matrix(matrix: Matrix) -> State:
    """A byte for each cell. `levels` run from the lowest q to the highest; in `masks`, novelty is 1 and relevance 2."""
    low, high = float(matrix.q.min()), float(matrix.q.max())
    cells = {
        "levels": np.rint((matrix.q - low) * (255 / (high - low or 1))),
        "masks": ~matrix.novelty_mask + 2 * ~matrix.relevance_mask,
    }
    encoded = {name: base64.b64encode(values.astype(np.uint8).tobytes()).decode() for name, values in cells.items()}
    return {"sentences": matrix.sentences.tolist(), "low": low, "high": high, **encoded}
