"""A window as each of a model's two networks reads it. The one that scores may have a vocabulary of its own."""

from bisect import bisect_right
from typing import NamedTuple

import numpy as np

from evisum_core.tokenizer import Tokenizer
from evisum_core.windows import Array, Framing, Layout, Source, Window, frame, framed_length


class Views(NamedTuple):
    """The same sentences twice."""

    marked: Source  # with the control tokens of the model's framing, and in the extractor's vocabulary
    plain: Source  # as a pretrained model reads text
    places: Array  # [N] where in `marked` each token of `plain` is


def retokenized_length(tokens: int) -> int:
    """The room that a window of `tokens` gets in another vocabulary."""
    return tokens * 5 // 4


def views(
    window: Window, tokenizer: Tokenizer, layout: Layout, tokens: int, extractor_tokenizer: Tokenizer | None = None
) -> Views:
    plain = frame(window, tokenizer, Framing.PLAIN, tokens, layout.max_sentences)
    counterparts: Array = slice(None)
    if extractor_tokenizer:
        tokens = retokenized_length(tokens)
        control = framed_length(window, layout.framing) - sum(map(len, window.sentences))
        window, counterparts = _retokenized(window, tokenizer, extractor_tokenizer, tokens - control)
    marked = frame(window, extractor_tokenizer or tokenizer, layout.framing, tokens, layout.max_sentences)
    places = np.zeros_like(plain.ids)
    places[plain.sentence >= 0] = np.flatnonzero(marked.sentence >= 0)[counterparts]
    return Views(marked, plain, places)


def _retokenized(window: Window, ours: Tokenizer, theirs: Tokenizer, room: int) -> tuple[Window, Array]:
    """The window in their tokens, and for each of ours the index of theirs that holds its last character.

    Where theirs exceed `room`, the longest sentences are scored by their beginnings.
    """
    pieces = [ours.decode_each(sentence) for sentence in window.sentences]
    encoded = [theirs.encode_with_offsets("".join(sentence)) for sentence in pieces]
    lengths = np.array([max(len(ids), 1) for ids, _ in encoded])
    longest = bisect_right(range(1, room + 1), room, key=lambda limit: lengths.clip(max=limit).sum())
    lengths = lengths.clip(max=longest)
    counterparts = [
        start + np.searchsorted([end for _, end in offsets], np.cumsum([len(p) for p in sentence])).clip(max=length - 1)
        for start, length, sentence, (_, offsets) in zip(
            lengths.cumsum() - lengths, lengths, pieces, encoded, strict=True
        )
    ]
    sentences = [ids[:longest] or [theirs.eos] for ids, _ in encoded]
    return Window(window.first, list(sentences)), np.concatenate(counterparts)
