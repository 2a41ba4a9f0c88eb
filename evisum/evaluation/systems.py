"""What is compared: each system turns some documents into predictions."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from evisum.documents import CHUNK_DOCUMENTS
from evisum.evaluation.corpus import Item
from evisum.evaluation.predictions import Prediction
from evisum_core.data.oracles import bertsum_oracle
from evisum_core.text import Span, sentence_spans, sentence_texts, summary_sentences

Effects = tuple[float, float]  # sufficiency and comprehensiveness


@dataclass(frozen=True)
class System:
    name: str
    predict: Callable[[Sequence[Item]], list[Prediction]]
    # All that a prediction depends on. Without it, predictions are quick and are not kept in the journal.
    key: Callable[[Item], object] | None = None
    probe: Callable[[Sequence[tuple[Item, Prediction]]], list[Effects]] | None = None
    is_baseline: bool = False
    description: str = ""


class Pick(NamedTuple):
    """Sentences that a baseline chose."""

    spans: list[Span]
    sentences: list[str]
    indices: Sequence[int]

    @property
    def evidence(self) -> list[Span]:
        return [self.spans[index] for index in self.indices]


Picker = Callable[[Item], Pick]


def picker_of(ranking: str, count: Callable[[Sequence[str]], int], seed: int) -> Picker:
    """The first sentences, random ones or the oracle's. `count` gives how many of a document's."""

    def picker(item: Item) -> Pick:
        spans, sentences = split(item.document)
        size = min(count(sentences), len(sentences))
        indices: Sequence[int] = range(size)
        if ranking == "random":  # Seeded by the text, so that the other rows play no part.
            indices = sorted(random.Random(f"{seed} {' '.join(sentences)}").sample(range(len(sentences)), size))
        elif ranking == "oracle":
            indices = bertsum_oracle(sentences, summary_sentences(item.reference), size)
        return Pick(spans, sentences, indices)

    return picker


@lru_cache(CHUNK_DOCUMENTS)
def split(document: str) -> tuple[list[Span], list[str]]:
    spans = sentence_spans(document)
    return spans, sentence_texts(document, spans)


def extractive_baseline(ranking: str, size: int, seed: int) -> System:
    picker = picker_of(ranking, lambda _: size, seed)

    def predict(items: Sequence[Item]) -> list[Prediction]:
        return [Prediction("\n".join(p.sentences[i] for i in p.indices), p.evidence) for p in map(picker, items)]

    return System(f"{ranking}-{size}", predict, is_baseline=True)
