"""ROUGE from rouge-score, stemmed, and the Lead-k baseline."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from types import SimpleNamespace
from typing import Any

import regex

from evisum_core.text import plain_words, sentence_texts, summary_sentences

KINDS = {"rouge1": "ROUGE-1", "rouge2": "ROUGE-2", "rougeL": "ROUGE-L", "rougeLsum": "ROUGE-Lsum"}
_OTHER_SCRIPT = regex.compile(r"[^\p{Latin}\P{L}]")
_UNSPACED_SCRIPT = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]\p{M}*")


def split_words(text: str) -> list[str]:
    """Returns `plain_words`, with each character as a word in scripts that have no spaces, such as Chinese."""
    return plain_words(text if text.isascii() else _UNSPACED_SCRIPT.sub(r" \g<0> ", text))


def stems(text: str, keep_dropped: bool = True) -> list[str]:
    """rouge-score's tokens, plus the words without any ASCII, which it drops."""
    return [
        token
        for word in (split_words if keep_dropped else plain_words)(text)
        for token in _stemmer()(word) or [word] * keep_dropped
    ]


@cache
def _stemmer() -> Callable[[str], list[str]]:
    from rouge_score.tokenizers import DefaultTokenizer  # Imports NLTK, which takes a second.

    return lru_cache(maxsize=2**16)(DefaultTokenizer(use_stemmer=True).tokenize)


@cache
def _scorer(keep_dropped: bool) -> Any:
    from rouge_score.rouge_scorer import RougeScorer

    return RougeScorer(list(KINDS), tokenizer=SimpleNamespace(tokenize=partial(stems, keep_dropped=keep_dropped)))


def rouge(prediction: str, reference: str) -> dict[str, float]:
    """F1 from 0 to 100. ROUGE-Lsum takes a text's lines as its sentences, and splits a text of one line itself."""
    return _scores(summary_sentences(prediction), reference, "fmeasure")


def limited_recall(prediction: str, reference: str) -> dict[str, float]:
    """Recall from 0 to 100 of as many of the prediction's words as the reference has, as is usual on NYT50."""
    room, lines = len(reference.split()), []
    for sentence in summary_sentences(prediction):
        words = sentence.split()[:room]
        room -= len(words)
        lines.append(" ".join(words))
    return _scores(lines, reference, "recall")


def _scores(sentences: Sequence[str], reference: str, statistic: str) -> dict[str, float]:
    # rouge-score would give Hindi 0. Texts in the Latin script keep exactly its scores.
    scorer = _scorer(len(_OTHER_SCRIPT.findall(reference)) > len(reference) / 10)
    scores = scorer.score("\n".join(summary_sentences(reference)), "\n".join(sentences))
    return {kind: 100 * getattr(scores[kind], statistic) for kind in KINDS}


def mean_rouge(predictions: Sequence[str], references: Sequence[str]) -> dict[str, float]:
    scores = [rouge(*pair) for pair in zip(predictions, references, strict=True)]
    return {kind: sum(score[kind] for score in scores) / len(scores) for kind in KINDS}


def lead(document: str, k: int = 3) -> str:
    """The first k sentences, one a line."""
    return "\n".join(sentence_texts(document)[:k])
