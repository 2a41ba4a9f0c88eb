"""How far evidence supports a claim, by their wording alone."""

from collections.abc import Sequence, Set
from statistics import fmean

from evisum.citations.words import content_stems
from evisum_core.text import ngrams, plain_words

# Tuned on human judgments of faithfulness: what is left of the score for each word that the evidence lacks.
_NEW_WORD = 0.7
_WORDS_PER_MENTION = 2


class Wording:
    def __init__(self, sentences: Sequence[str]) -> None:
        stems = list(map(content_stems, sentences))
        self._stems = {stem for sentence in stems for stem in sentence}
        self._pairs = {pair for sentence in stems for pair in ngrams(sentence, 2)}
        self._trigrams = {gram for sentence in sentences for gram in ngrams(plain_words(sentence), 3)}

    def support(self, claim: str, source: str, lacking_mentions: int) -> float:
        """From 0 to 1. New words count most. Among claims with none, a copy beats a splice of several sentences."""
        stems = content_stems(claim)
        arrangement = (
            _share(ngrams(plain_words(claim), 3), self._trigrams),
            _share(ngrams(stems, 2), self._pairs),
            _share(stems, set(content_stems(source))),
        )
        new_words = len(set(stems) - self._stems) + _WORDS_PER_MENTION * lacking_mentions
        return _NEW_WORD**new_words * fmean((1, *arrangement))


def _share(items: Sequence[object], known: Set[object]) -> float:
    return fmean(item in known for item in items) if items else 1.0
