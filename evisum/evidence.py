"""From what a model chose to spans of the source."""

from collections.abc import Sequence

import numpy as np

from evisum_core.selection import Chosen, runs
from evisum_core.text import Span, sentence_texts, source_positions
from evisum_core.tokenizer import Tokenizer


def evidence_spans(text: str, sentences: Sequence[Span], chosen: Chosen, tokenizer: Tokenizer) -> dict[int, list[Span]]:
    """By sentence: the sentence itself, or its runs of kept tokens."""
    if chosen.tokens is None:
        return {index: [sentences[index]] for index in chosen.sentences}
    offsets = tokenizer.sentence_offsets(sentence_texts(text, sentences))
    found = {
        index: _kept_spans(source_positions(text, sentences[index]), offsets[index], chosen.tokens[index])
        for index in chosen.sentences
    }
    return {index: spans for index, spans in found.items() if spans}


def _kept_spans(positions: Sequence[int], offsets: np.ndarray, kept: np.ndarray) -> list[Span]:
    """No span starts or ends with white space. A character of several tokens is evidence if any of them is."""
    covered = np.zeros(len(positions), bool)
    for first, end in runs(kept):
        covered[offsets[first, 0] : offsets[end - 1, 1]] = True
    stretches = ([at for at in positions[start:end] if at >= 0] for start, end in runs(covered))
    return [Span(stretch[0], stretch[-1] + 1) for stretch in stretches if stretch]
