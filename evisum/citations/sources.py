"""Which evidence sentences a claim draws on, by the rare pieces of words that it shares with them."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from evisum_core.text import plain_words

_PIECE = 4  # letters
# Tuned on human labels of supporting sentences: an early, short sentence is the likelier source.
_LATENESS, _LENGTH = 0.026, 0.05
_FIRST_SHARE, _LATER_SHARE = 0.1, 0.2  # of a claim, which a citation must add
_JUDGED, _JUDGMENT, _LEAST_PROBABILITY = 3, 0.05, 1e-4  # sentences; the weight of a log-probability; its floor
_REACH = -_JUDGMENT * math.log(_LEAST_PROBABILITY)  # No judgment makes up for more.


class Sources:
    def __init__(self, sentences: Sequence[str]) -> None:
        holders = defaultdict(list)
        for index, sentence in enumerate(sentences):
            for piece in _pieces(sentence):
                holders[piece].append(index)
        self._holders = {piece: np.array(indices) for piece, indices in holders.items()}
        lengths = np.array([len(sentence.split()) for sentence in sentences])
        self._prior = -_LATENESS * np.log1p(np.arange(len(sentences))) - _LENGTH * np.log1p(lengths)

    def cited(self, claim: str, follows: Callable[[int], float] | None = None) -> list[int]:
        """The best source, then each that adds enough of what those before it lack. Empty if none shares enough.

        `follows` gives the probability that the claim follows from a sentence. It helps to choose the first.
        """
        left = self._weighted_pieces(claim)
        total, cites = sum(left.values()), list[int]()
        while (enough := (gains := self._shares(left, total)) > (_LATER_SHARE if cites else _FIRST_SHARE)).any():
            scores = np.where(enough, gains + self._prior + np.isclose(gains, 1), -np.inf)
            cites.append(_judged(scores, follows) if follows and not cites else int(np.argmax(scores)))
            left = {piece: weight for piece, weight in left.items() if cites[-1] not in self._holders.get(piece, ())}
        return cites

    def closest(self, claim: str, count: int) -> list[int]:
        return list(np.argsort(-self._shares(self._weighted_pieces(claim), 1), kind="stable")[:count].tolist())

    def _weighted_pieces(self, claim: str) -> dict[str, float]:
        holders = {piece: len(self._holders.get(piece, ())) for piece in sorted(_pieces(claim))}
        return {piece: math.log((len(self._prior) + 1) / (count + 0.5)) for piece, count in holders.items()}

    def _shares(self, weights: dict[str, float], total: float) -> np.ndarray:
        shares = np.zeros(len(self._prior))
        for piece in filter(self._holders.__contains__, weights):
            shares[self._holders[piece]] += weights[piece] / total
        return shares


def _judged(scores: np.ndarray, follows: Callable[[int], float]) -> int:
    best = [
        int(index) for index in np.argsort(-scores, kind="stable")[:_JUDGED] if scores[index] > scores.max() - _REACH
    ]
    if len(best) == 1:
        return best[0]
    return max(best, key=lambda index: scores[index] + _JUDGMENT * math.log(max(follows(index), _LEAST_PROBABILITY)))


def _pieces(text: str) -> set[str]:
    spaced = (f" {word} " for word in plain_words(text))
    return {word[start : start + _PIECE] for word in spaced for start in range(max(len(word) - _PIECE + 1, 1))}
