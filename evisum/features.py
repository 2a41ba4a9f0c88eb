"""What the default selector reads: the frozen encoder's token states, pooled per sentence."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from evisum.abstractor import Abstractor
from evisum_core.progress import progress
from evisum_core.windows import Array, Layout, Window, padded, split_windows


class Features(NamedTuple):
    """One row for each of S sentences. Batches add a leading axis."""

    states: Array  # [S, width] the mean of the sentence's token states
    tokens: Array  # [S] how many tokens it has
    position: Array  # [S] its index in the document
    window: Array  # [S] the index of the window in which it ends


def summed_states(abstractor: Abstractor, window: Window) -> np.ndarray:
    """The sum of each sentence's token states, [sentences in the window, width]."""
    source = abstractor.source(window)
    membership = source.sentence == np.arange(len(window.sentences))[:, None]
    return np.asarray(membership.astype(np.float32) @ abstractor.states(source))


def sentence_features(
    sentences: Sequence[Sequence[int]], layout: Layout, read: Callable[[Window], np.ndarray]
) -> Features:
    """Reads a tokenized document window by window, with `summed_states` or a store of its results."""
    windows = list(split_windows(sentences, layout))
    sums = [read(window) for window in progress(windows, "Reading", "window")]
    states = np.zeros((len(sentences), sums[0].shape[1]), np.float32)
    window_index = np.zeros(len(sentences), np.int32)
    for index, (window, summed) in enumerate(zip(windows, sums, strict=True)):
        states[window.indices] += summed
        window_index[window.indices] = index
    tokens = np.array([len(sentence) for sentence in sentences], np.int32)
    states /= tokens.clip(min=1)[:, None]
    return Features(states, tokens, np.arange(len(sentences), dtype=np.int32), window_index)


def blocks(features: Features, size: int) -> Iterator[tuple[Features, Array]]:
    """Runs of equally many sentences, padded to `size`, with their masks. One matrix for all would be quadratic."""
    count = len(features.tokens)
    for rows in np.array_split(np.arange(count), -(-count // size)):
        yield Features(*(field[padded(rows, size)] for field in features)), np.arange(size) < len(rows)
