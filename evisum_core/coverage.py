"""Chooses sentences as a set: those expected to share most words with a reference summary, for their length."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from evisum_core.text import plain_words

# Tuned on CNN/DailyMail's validation split.
_TEMPERATURE = 2.0
_BORROWED_WORDS = 30  # How many of a reference's words come from its document.
_REFERENCE_WORDS = 45


def best_covering(candidates: Iterable[Sequence[int]], scores: np.ndarray, sentences: Sequence[str]) -> Sequence[int]:
    """The set of indices with the highest expected ROUGE-1, the first on a tie.

    The unknown reference draws its words from the sentences, each with a weight of exp(score / temperature), so the
    count of a word in it is Poisson. A word that many good sentences use is thus worth most, and less each time.
    """
    words = list(map(plain_words, sentences))
    mass: dict[str, float] = {}
    for weight, sentence in zip(np.exp((scores - np.max(scores)) / _TEMPERATURE).tolist(), words, strict=True):
        for word in sentence:
            mass[word] = mass.get(word, 0) + weight
    scale = _BORROWED_WORDS / (sum(mass.values()) or 1)

    def expected_f1(indices: Sequence[int]) -> float:
        counts = Counter(word for index in indices for word in words[index])
        shared = math.fsum(_expected_matches(scale * mass[word], count) for word, count in counts.items())
        return 2 * shared / (counts.total() + _REFERENCE_WORDS)

    return max(candidates, key=expected_f1, default=())


def _expected_matches(rate: float, count: int) -> float:
    """E[min(X, count)] for a Poisson X, which is the sum of P(X ≥ k) up to `count`."""
    exactly, at_least, total = math.exp(-rate), 1.0, 0.0
    for k in range(1, count + 1):
        at_least -= exactly
        total += at_least
        exactly *= rate / k
    return total
