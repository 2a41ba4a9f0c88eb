"""Greedy oracles: the sentences of a document that together come closest to its reference summary."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from operator import add

from evisum_core.text import plain_words

Oracle = Callable[[Sequence[str], Sequence[str]], list[int]]  # (sentences, reference sentences) -> indices
_Scores = Callable[[list[int]], Iterable[float]]  # the chosen sentences -> the score with each sentence added to them


def bertsum_oracle(sentences: Sequence[str], reference: Sequence[str], limit: int = 3) -> list[int]:
    """Liu and Lapata's: at most `limit` sentences, by ROUGE-1 F1 + ROUGE-2 F1 on sets of n-grams."""
    texts = [plain_words(" ".join(reference)), *map(plain_words, sentences)]
    wanted, *words = map(set, texts)
    wanted_pairs, *pairs = (set(pairwise(text)) for text in texts)
    f1s = _union_f1(words, wanted), _union_f1(pairs, wanted_pairs)
    return _greedy(lambda chosen: map(add, *(f1(chosen) for f1 in f1s)), len(sentences), limit)


def _union_f1[Gram](grams: Sequence[set[Gram]], wanted: set[Gram]) -> _Scores:
    hits = [its & wanted for its in grams]

    def scores(chosen: list[int]) -> Iterable[float]:
        held = set[Gram]().union(*(grams[index] for index in chosen))
        found = held & wanted
        base, size = len(found), len(held) + len(wanted)
        return (2 * (base + len(a - found)) / (size + len(b - held) or 1) for a, b in zip(hits, grams, strict=True))

    return scores


def rouge_l_oracle(sentences: Sequence[str], reference: Sequence[str]) -> list[int]:
    """ESCA's Appendix A: any number of sentences, by the mean of summary-level ROUGE-L recall and F1."""
    wanted = [plain_words(sentence) for sentence in reference]
    total = max(sum(map(len, wanted)), 1)
    words = [plain_words(sentence) for sentence in sentences]
    counts = [Counter(sentence) for sentence in words]
    matches = [
        {(line, place) for line, target in enumerate(wanted) for place in _common_subsequence(target, sentence)}
        for sentence in words
    ]

    def score(chosen: list[int]) -> float:
        matched = Counter(wanted[line][place] for line, place in set().union(*(matches[index] for index in chosen)))
        hits = sum(min(count, sum(counts[index][word] for index in chosen)) for word, count in matched.items())
        return (hits / total + 2 * hits / (total + sum(len(words[index]) for index in chosen))) / 2

    count = len(sentences)
    return _greedy(lambda chosen: (0 if n in chosen else score([*chosen, n]) for n in range(count)), count, count)


ORACLES: dict[str, Oracle] = {"bertsum": bertsum_oracle, "rouge_l": rouge_l_oracle}


def _greedy(scores: _Scores, count: int, limit: int) -> list[int]:
    """Adds the sentence that helps most, the earlier on a tie, until none helps."""
    chosen: list[int] = []
    best = 0.0
    while len(chosen) < min(count, limit):
        gain, index = max(zip(scores(chosen), range(0, -count, -1), strict=True))
        if gain <= best:
            break
        best = gain
        chosen.append(-index)
    return sorted(chosen)


def _common_subsequence(target: list[str], sentence: list[str]) -> list[int]:
    """The places in `target` of a longest common subsequence. Each column of the usual table is one integer."""
    places: dict[str, int] = {}
    for place, word in enumerate(target):
        places[word] = places.get(word, 0) | 1 << place
    columns = [-1]  # A zero bit marks a place where the subsequence grows.
    for word in sentence:
        matched = columns[-1] & places.get(word, 0)
        columns.append((columns[-1] + matched) | (columns[-1] - matched))

    def length(i: int, j: int) -> int:
        return (~columns[j] & ((1 << i) - 1)).bit_count()

    found, i, j = [], len(target), len(sentence)
    while i and j:
        if target[i - 1] == sentence[j - 1]:
            i, j = i - 1, j - 1
            found.append(i)
        elif length(i, j - 1) > length(i - 1, j):
            j -= 1
        else:
            i -= 1
    return found
