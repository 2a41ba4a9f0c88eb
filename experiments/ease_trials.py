"""Feeds a trained EASE model other evidence than its own, and scores what it then writes."""

import argparse
import time
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from ease_jax.method import ease_method
from ease_jax.presets import PRESETS
from evisum.arguments import at_least
from evisum.documents import require_text
from evisum_core.data.rows import Row, read_pairs
from evisum_core.errors import InputError
from evisum_core.pipeline import Selected, Tokenized
from evisum_core.precisions import PRECISIONS
from evisum_core.rouge import mean_rouge
from evisum_core.runtime import use_compilation_cache
from evisum_core.scores import DocumentScores, SentenceScores, token_scores
from evisum_core.selection import Chosen, runs, select
from evisum_core.text import sentence_texts
from evisum_core.training.config_files import parse_overrides
from evisum_core.training.trained import apply_decode_overrides, load_trained, manifest_of
from evisum_core.training.validation import first_window, summary_texts
from evisum_core.training.workdir import Manifest
from experiments.tables import ROUGE_COLUMNS

RANKINGS = ("top", "lead", "random")


class Outcome(NamedTuple):
    rouge: dict[str, float]
    share: float  # of the windows' tokens that were evidence
    span_length: float  # kept tokens over their unbroken runs
    seconds: float  # of writing, for one summary

    def cells(self) -> dict[str, str]:
        return {title: f"{self.rouge[kind]:.2f}" for kind, title in ROUGE_COLUMNS.items()} | {
            "Tokens kept": f"{self.share:.0%}",
            "Span length": f"{self.span_length:.1f}",
            "Seconds": f"{self.seconds:.2f}",
        }


class Trials:
    """One model on some rows. As in the paper and in validation, it reads the first window of each."""

    def __init__(self, workdir: Path, manifest: Manifest, rows: Sequence[Row], precision: str) -> None:
        self._pipeline, self._weights = load_trained(ease_method, manifest, workdir, precision)
        self._references = [row.summary for row in rows]
        self._sentences = [sentence_texts(row.document) for row in rows]
        encode = self._pipeline.tokenizer.encode_sentences
        self._documents = [first_window(self._pipeline, encode(sentences)) for sentences in self._sentences]
        self._scores: list[DocumentScores] = []
        self.rule = self._pipeline.rule

    def __call__(self, ranking: str, budget: float, count: int | None = None) -> Outcome:
        """The evidence is the best `budget` of the model's units, or `count` sentences, by one of the `RANKINGS`."""
        rule = self.rule.with_count(count) if count else self.rule.with_budget(budget)
        ranked = self._ranked(ranking, rule.of_tokens)
        choices = [
            Selected(document, select(scores, sentences, rule))
            for document, scores, sentences in zip(self._documents, ranked, self._sentences, strict=True)
        ]
        started = time.perf_counter()
        summaries = summary_texts(self._pipeline, self._weights, choices)
        seconds = (time.perf_counter() - started) / len(choices)
        kept = [_kept(choice.document, choice.evidence) for choice in choices]
        total = sum(flags.sum() for flags in kept)
        spans = sum(len(runs(flags)) for flags in kept)
        return Outcome(mean_rouge(summaries, self._references), total / sum(map(len, kept)), total / spans, seconds)

    def _ranked(self, ranking: str, of_tokens: bool) -> list[DocumentScores]:
        if ranking != "top":
            return [_baseline(ranking, document, of_tokens, seed) for seed, document in enumerate(self._documents)]
        if not self._scores:
            documents = tqdm(self._documents, "Scoring", leave=False, disable=None)
            self._scores = [self._pipeline.score(self._weights, document) for document in documents]
        return self._scores


def _baseline(ranking: str, document: Tokenized, of_tokens: bool, seed: int) -> DocumentScores:
    lengths = list(map(len, document))
    units = sum(lengths) if of_tokens else len(lengths)
    scores = -np.arange(units, dtype=float) if ranking == "lead" else np.random.default_rng(seed).random(units)
    return token_scores(scores, lengths) if of_tokens else DocumentScores(SentenceScores(scores), lengths)


def _kept(document: Tokenized, chosen: Chosen) -> np.ndarray:
    return np.concatenate([chosen.flags(index, len(sentence)) for index, sentence in enumerate(document)])


def trial_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description,
        epilog="--config.decode.KEY=VALUE changes a setting of the models' search.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("data", type=Path, help='JSON Lines of {"document", "summary"}')
    add("--model", type=Path, action="append", required=True, metavar="WORKDIR", help="an EASE run; may be repeated")
    add("--rows", type=at_least(1), metavar="N", help="use the first N rows")
    add("--precision", choices=PRECISIONS, default="float32")
    return parser


class Setup(NamedTuple):
    """What the command line names, all checked before any long work starts."""

    rows: list[Row]
    manifests: dict[Path, Manifest]
    precision: str

    def trials(self, workdir: Path) -> Trials:
        return Trials(workdir, self.manifests[workdir], self.rows, self.precision)


def read_setup(parser: argparse.ArgumentParser, arguments: argparse.Namespace, rest: Sequence[str]) -> Setup:
    overrides = parse_overrides(parser, rest)
    rows = list(islice(read_pairs(arguments.data), arguments.rows))
    if not rows:
        raise InputError(f"{arguments.data} has no rows")
    for row in rows:
        require_text(row.document, f"the document {row.id}")
        require_text(row.summary, f"the summary {row.id}")
    manifests = {path: apply_decode_overrides(manifest_of(PRESETS, path), overrides) for path in arguments.model}
    use_compilation_cache()
    return Setup(rows, manifests, arguments.precision)
