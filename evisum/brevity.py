"""Holds a written summary to a number of words, in whole sentences."""

import re
from collections.abc import Collection, Sequence
from itertools import zip_longest

_SENTENCE_END = re.compile(r"[.!?…।。！？][\"”’')\]]*(\[\d+\])*$")


def whole_sentences(part: Sequence[str], quotations: Collection[str]) -> Sequence[str]:
    """Without the last, if the model broke off in it. A sentence of the source is whole, however it ends."""
    return part[:-1] if part and part[-1] not in quotations and not _SENTENCE_END.search(part[-1]) else part


def shortened(parts: Sequence[Sequence[str]], max_words: int) -> list[str]:
    """The opening sentences of each part, taken in turn, so that the end of a document is not the first to go.

    No sentence is skipped within a part, since the next might then seem to speak of someone else.
    """
    kept: list[list[str]] = [[] for _ in parts]
    for place, sentences in enumerate(zip_longest(*parts)):
        for opening, sentence in zip(kept, sentences, strict=True):
            if sentence and len(opening) == place and (words := len(sentence.split())) <= max_words:
                opening.append(sentence)
                max_words -= words
    return [sentence for opening in kept for sentence in opening]
