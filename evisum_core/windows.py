"""Cuts a tokenized document into windows that fit a model, and lays a window out as arrays."""

import enum
from bisect import bisect_left
from collections.abc import Collection, Container, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from evisum_core.tokenizer import Tokenizer

Array = Any  # A NumPy array on the host, a JAX array on the device.


class Framing(enum.StrEnum):
    """Where control tokens go."""

    PLAIN = "plain"  # <s> one two </s>
    MARKED = "marked"  # <s> one <s> two </s>
    BRACKETED = "bracketed"  # [CLS] one [SEP] [CLS] two [SEP]


_BETWEEN_SENTENCES = {Framing.PLAIN: (), Framing.MARKED: ("bos",), Framing.BRACKETED: ("eos", "bos")}


@dataclass(frozen=True)
class Layout:
    """What one window may hold. `max_tokens` counts control tokens too."""

    framing: Framing
    max_tokens: int
    max_sentences: int


class Window(NamedTuple):
    """Consecutive sentences: the document's index of the first, and the tokens of each."""

    first: int
    sentences: list[Sequence[int]]

    @property
    def indices(self) -> range:
        return range(self.first, self.first + len(self.sentences))


class Source(NamedTuple):
    """A window as a model reads it: N tokens and S sentences, padded. Batches add a leading axis."""

    ids: Array  # [N]
    mask: Array  # [N] False on padding
    sentence: Array  # [N] the token's sentence in the window; -1 on control tokens and padding
    segment: Array  # [N] 0 and 1, alternating by sentence
    markers: Array  # [S] position of the token before each sentence
    sentence_mask: Array  # [S] False on padding


def split_windows(sentences: Sequence[Sequence[int]], layout: Layout) -> Iterator[Window]:
    """Windows that hold every token once. Only a sentence that is longer than a window is cut."""
    room, gap = layout.max_tokens - 2, len(_BETWEEN_SENTENCES[layout.framing])
    window, used = Window(0, []), -gap
    for index, tokens in enumerate(sentences):
        for start in range(0, max(len(tokens), 1), room):
            piece = tokens[start : start + room]
            if used + gap + len(piece) > room or len(window.sentences) == layout.max_sentences:
                yield window
                window, used = Window(index, []), -gap
            window.sentences.append(piece)
            used += gap + len(piece)
    if window.sentences:
        yield window


def even_windows(sentences: Sequence[Sequence[int]], layout: Layout) -> Iterator[Window]:
    """As few windows as `split_windows` gives, and as short as can be, so that the last is no scrap."""

    def count(tokens: int) -> int:
        return sum(1 for _ in split_windows(sentences, replace(layout, max_tokens=tokens)))

    fewest, longest = count(layout.max_tokens), max(max(map(len, sentences)), 1)
    if fewest == 1:
        return split_windows(sentences, layout)
    sizes = range(min(longest + 2, layout.max_tokens), layout.max_tokens + 1)
    size = sizes[bisect_left(sizes, True, key=lambda tokens: count(tokens) <= fewest)]
    return split_windows(sentences, replace(layout, max_tokens=size))


def framed_length(window: Window, framing: Framing) -> int:
    gaps = len(_BETWEEN_SENTENCES[framing]) * (len(window.sentences) - 1)
    return 2 + gaps + sum(map(len, window.sentences))


def fits(sentences: list[Sequence[int]], layout: Layout) -> bool:
    tokens = framed_length(Window(0, sentences), layout.framing)
    return len(sentences) <= layout.max_sentences and tokens <= layout.max_tokens


def scoring_windows(sentences: Sequence[Sequence[int]], layout: Layout) -> Iterator[tuple[list[int], Window]]:
    """Windows in which every sentence can be scored, each with the document's indices of its sentences.

    A model that trains on openings takes the start of any window for one, and scores it far too high. So each later
    window begins with the document's opening again, which fills up to half of it.
    """
    first = next(split_windows(sentences, layout))
    yield list(first.indices), first
    half = Layout(layout.framing, layout.max_tokens // 2, layout.max_sentences // 2)
    opening = next(split_windows(sentences, half)).sentences if half.max_sentences else []
    taken = sum(len(sentence) + len(_BETWEEN_SENTENCES[layout.framing]) for sentence in opening)
    rest, done = (
        Layout(layout.framing, layout.max_tokens - taken, layout.max_sentences - len(opening)),
        len(first.sentences),
    )
    for window in split_windows(sentences[done:], rest):
        indices = [*range(len(opening)), *(done + index for index in window.indices)]
        yield indices, Window(0, opening + window.sentences)


def with_opening(
    sentences: Sequence[Sequence[int]], chosen: Collection[int], layout: Layout, banned: Container[int] = ()
) -> list[int]:
    """The indices `chosen`, and as many of the document's first sentences as fit one window with them."""
    kept = set(chosen)
    for index in (index for index in range(len(sentences)) if index not in banned):
        if not fits([sentences[place] for place in kept | {index}], layout):
            break
        kept.add(index)
    return sorted(kept)


def bucket(length: int, step: int, limit: int) -> int:
    """The padded length: a multiple of `step`, so that few shapes are compiled, and at most `limit`."""
    return min(-(-length // step) * step, limit)


def padded(values: Sequence[Any] | Array, length: int, fill: int = 0, dtype: type = np.int32) -> Array:
    result: Array = np.full(length, fill, dtype)
    result[: len(values)] = values
    return result


def frame(window: Window, tokenizer: Tokenizer, framing: Framing, tokens: int, sentences: int) -> Source:
    """The window with its control tokens, padded to `tokens` and `sentences`."""
    between = [getattr(tokenizer, name) for name in _BETWEEN_SENTENCES[framing]]
    ids, sentence, markers = [tokenizer.bos], [-1], []
    for index, piece in enumerate(window.sentences):
        after = between if index + 1 < len(window.sentences) else [tokenizer.eos]
        markers.append(len(ids) - 1)
        ids += [*piece, *after]
        sentence += [index] * len(piece) + [-1] * len(after)
    segment = (np.searchsorted(markers, np.arange(len(ids)), side="right") - 1) % 2
    return Source(
        ids=padded(ids, tokens),
        mask=np.arange(tokens) < len(ids),
        sentence=padded(sentence, tokens, fill=-1),
        segment=padded(segment, tokens),
        markers=padded(markers, sentences),
        sentence_mask=np.arange(sentences) < len(markers),
    )
