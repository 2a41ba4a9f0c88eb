"""How much the default model reads and writes.

BART writes about 55 words from any text that fits its window, mostly from its first sentences. So it writes best from
little evidence, and a long summary is made of several parts.
"""

import math
from collections.abc import Sequence

import numpy as np

from evisum_core.generation import SHORT_TEXT

_WORDS_PER_PART = 55
_LONG_DOCUMENT = 3  # windows
_PARTS_OF_A_WINDOW = 4
_FULLEST_PART = 0.9  # of a window, on average, so that few spill over


def usual_evidence(window: int, tokens: int, max_words: int | None) -> int:
    """In tokens. A long document gets more than a window holds, growing with the root of its length."""
    if tokens < _LONG_DOCUMENT * window or (max_words or math.inf) <= _WORDS_PER_PART:
        return SHORT_TEXT
    windows = math.sqrt(tokens / window) / _LONG_DOCUMENT
    if max_words:
        windows = min(windows, (max_words / _WORDS_PER_PART / _PARTS_OF_A_WINDOW) ** 2)
    return round(window * max(windows, 1))


def part_groups(window: int, lengths: Sequence[int]) -> list[list[int]]:
    """Places of sentences, in runs of about equal length. Evidence that fits the window is one, so that it replays."""
    if (total := sum(lengths)) <= window - 2:
        return [list(range(len(lengths)))]
    count = max(round(_PARTS_OF_A_WINDOW * math.sqrt(total / window)), math.ceil(total / window / _FULLEST_PART))
    part = ((np.cumsum(lengths) - np.divide(lengths, 2)) * count / total).astype(int)
    return [run.tolist() for run in np.split(np.arange(len(lengths)), np.flatnonzero(np.diff(part)) + 1)]
