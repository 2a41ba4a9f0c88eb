"""From scores to evidence."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np

from evisum_core.coverage import best_covering
from evisum_core.scores import DocumentScores, SentenceScores, by_sentence
from evisum_core.text import ngrams, plain_words

_CORE, _SHORTLIST = 3, 6


@dataclass(frozen=True)
class EvidenceRule:
    """A model's own way of choosing: a `budget` of the sentences or tokens, and at least `minimum`."""

    budget: float
    minimum: int = 3
    repeat_limit: float = 0.0  # A sentence that shares more of its trigrams than this with the evidence is a repeat.
    of_tokens: bool = False
    joint_core: bool = False  # The first three sentences are chosen as a set.
    # Whole sentences are added up to this many tokens: (the document's tokens, `summary_words`) -> tokens.
    least_tokens: Callable[[int, int | None], int] | None = None
    summary_words: int | None = None  # at most

    def with_budget(self, budget: float) -> Self:
        return replace(self, budget=budget, least_tokens=None)

    def with_count(self, sentences: int) -> Self:
        return replace(self.with_budget(0), minimum=sentences, of_tokens=False)

    def count(self, units: int) -> int:
        # In floating point, 0.3 * 10 could round up to 4.
        return min(units, max(self.minimum, math.ceil(Fraction(str(self.budget)) * units)))

    def take(self, order: Iterable[int], lengths: Sequence[int], at_least: int = 0) -> list[int]:
        """As many sentences from the front of `order` as the rule asks for, sorted. `lengths` are in tokens."""
        count, taken = max(self.count(len(lengths)), at_least), []
        lacking = self.least_tokens(sum(lengths), self.summary_words) if self.least_tokens else 0
        for index in order:
            taken.append(index)
            lacking -= lengths[index]
            if len(taken) >= count and lacking <= 0:
                break
        return sorted(taken)


class Marks(NamedTuple):
    """Sentences that must be evidence, and that must not."""

    pinned: frozenset[int] = frozenset()
    banned: frozenset[int] = frozenset()


NO_MARKS = Marks()


class Chosen(NamedTuple):
    """A document's evidence."""

    sentences: Sequence[int]  # those that hold any, in order
    tokens: list[np.ndarray] | None = None  # for every sentence, True on its kept tokens; None keeps sentences whole

    def flags(self, index: int, length: int) -> np.ndarray:
        """True on the kept tokens of a sentence that has `length` of them."""
        if self.tokens is not None:
            return self.tokens[index]
        place = bisect_left(self.sentences, index)
        return np.full(length, index in self.sentences[place : place + 1])


def select(
    scores: DocumentScores,
    sentences: Sequence[str],
    rule: EvidenceRule,
    marks: Marks = NO_MARKS,
    max_words: int | None = None,
) -> Chosen:
    """The evidence that `rule` allows. With `max_words`, a sentence that would take it past that is passed over."""
    if rule.of_tokens and scores.tokens is not None:
        return _best_tokens(scores.tokens, rule, marks)
    order = preference(scores.sentences, sentences, rule, marks)
    order = order if max_words is None else fitting(order, sentences, max_words)
    return Chosen(rule.take(order, scores.lengths, len(marks.pinned)))


def runs(kept: np.ndarray) -> np.ndarray:
    """[runs, 2]: the start and end of each stretch of True."""
    return np.flatnonzero(np.diff(kept, prepend=False, append=False)).reshape(-1, 2)


def preference(
    scores: SentenceScores, sentences: Sequence[str], rule: EvidenceRule, marks: Marks = NO_MARKS
) -> Iterator[int]:
    """The sentences that are not banned: the pinned ones, then the best, the earlier on a tie.

    Those that the thresholds mask whole come last, by their unmasked scores. Within either group, repeats come last.
    With a joint core, the first three are those of the six best that go best together.
    """
    groups = [_ranked(scores.score)]
    if scores.passes is not None:
        groups = [
            [index for index in groups[0] if scores.passes[index]],
            [index for index in _ranked(scores.unmasked) if not scores.passes[index]],
        ]
    first = sorted(marks.pinned)
    if rule.joint_core and len(first) < _CORE <= rule.count(len(sentences)):
        free = [index for index in groups[0] if index not in marks.pinned and index not in marks.banned]
        first = _core(first, free[:_SHORTLIST], scores.score, sentences) or first
    yield from first
    settled, seen = marks.banned.union(first), {gram for index in first for gram in _trigrams(sentences[index])}
    for group in groups:
        repeats = []
        for index in (index for index in group if index not in settled):
            trigrams = _trigrams(sentences[index])
            if len(trigrams & seen) > rule.repeat_limit * len(trigrams):
                repeats.append(index)
            else:
                seen |= trigrams
                yield index
        yield from repeats


def fitting(order: Iterable[int], sentences: Sequence[str], max_words: int) -> Iterator[int]:
    """Each sentence of `order` for which there is still room."""
    for index in order:
        if (words := len(sentences[index].split())) <= max_words:
            max_words -= words
            yield index


def _best_tokens(scores: Sequence[np.ndarray], rule: EvidenceRule, marks: Marks) -> Chosen:
    lengths = list(map(len, scores))
    sentence = np.repeat(np.arange(len(lengths)), lengths)
    kept, banned = (np.isin(sentence, list(indices)) for indices in marks)
    ranked = np.array(_ranked(np.concatenate(scores)), int)
    kept[ranked[~(kept | banned)[ranked]][: max(rule.count(len(kept)) - kept.sum(), 0)]] = True
    tokens = by_sentence(kept, lengths)
    return Chosen([index for index, part in enumerate(tokens) if part.any() or index in marks.pinned], tokens)


def _core(pinned: list[int], shortlist: Sequence[int], scores: np.ndarray, sentences: Sequence[str]) -> list[int]:
    """Empty if `pinned` cannot be made up to three that are free of shared trigrams."""
    trigrams = {index: _trigrams(sentences[index]) for index in (*pinned, *shortlist)}
    trios = ([*pinned, *others] for others in combinations(shortlist, _CORE - len(pinned)))
    distinct = (trio for trio in trios if not any(trigrams[a] & trigrams[b] for a, b in combinations(trio, 2)))
    return list(best_covering(distinct, scores, sentences))


def _ranked(scores: np.ndarray) -> list[int]:
    return list(np.argsort(-np.asarray(scores), kind="stable").tolist())


def _trigrams(sentence: str) -> set[tuple[str, ...]]:
    """A sentence of under three words is its own trigram."""
    words = plain_words(sentence)
    return set(ngrams(words, 3)) or {tuple(words)}
