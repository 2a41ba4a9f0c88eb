"""Preparing data: our pipeline and its oracle, and a greedy oracle that calls rouge-score."""

import multiprocessing
import os
import tempfile
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import islice
from typing import Any

from evisum_core.data.cache import prepared
from evisum_core.data.corpus import Corpus, Recipe
from evisum_core.data.examples import annotate
from evisum_core.data.oracles import ORACLES
from evisum_core.data.rows import Row
from evisum_core.text import sentence_texts, summary_sentences
from evisum_core.tokenizer import Tokenizer


@cache
def _scorer() -> Any:
    from rouge_score.rouge_scorer import RougeScorer

    return RougeScorer(["rouge1", "rouge2"], use_stemmer=False)  # Ours does not stem, which would take 4 times as long.


def _rouge_score_oracle(sentences: Sequence[str], reference: Sequence[str]) -> list[int]:
    def score(indices: list[int]) -> float:
        found = _scorer().score(" ".join(reference), " ".join(sentences[index] for index in sorted(indices)))
        return float(sum(kind.fmeasure for kind in found.values()))

    chosen, best = list[int](), 0.0
    for _ in range(min(len(sentences), 3)):
        gain, index = max((score([*chosen, index]), index) for index in range(len(sentences)) if index not in chosen)
        if gain <= best:
            break
        chosen, best = [*chosen, index], gain
    return sorted(chosen)


ORACLES["rouge-score"] = _rouge_score_oracle


def labels(folder: str, rows: int, oracle: str) -> Callable[[], int]:
    """On one core, from sentences that are already split."""
    read = islice(Corpus(folder).rows("train"), rows)
    split = [(sentence_texts(row.document), summary_sentences(row.summary)) for row in read]
    ORACLES[oracle](*split[0])
    return lambda: sum(len(ORACLES[oracle](*pair)) for pair in split)


def pipeline(folder: str, rows: int, checkpoint: str) -> Callable[[], int]:
    """What a trainer does ahead of its first step, with TensorFlow's start."""
    recipe = Recipe(Tokenizer.pretrained(checkpoint).definition, 0, "bertsum", None, None, {"train": rows})

    def run() -> int:
        with tempfile.TemporaryDirectory() as os.environ["EVISUM_CACHE"]:
            return len(prepared(Corpus(folder), recipe).splits["train"])

    return run


def _tokens(checkpoint: str, row: Row) -> int:
    return len(annotate(row.document, row.summary, _tokenizer(checkpoint), "rouge-score", None)["tokens"])


_tokenizer = cache(Tokenizer.pretrained)


def rouge_score_pipeline(folder: str, rows: int, checkpoint: str) -> Callable[[], int]:
    """The same sentences and tokens on all cores, without seqio, and storing nothing."""
    os.environ["TOKENIZERS_PARALLELISM"] = "false"

    def run() -> int:
        with multiprocessing.get_context("spawn").Pool() as pool:
            return sum(pool.imap(partial(_tokens, checkpoint), islice(Corpus(folder).rows("train"), rows), 16))

    return run
