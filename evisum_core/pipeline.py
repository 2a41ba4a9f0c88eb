"""A paper's model at inference, for validation and for users alike."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from functools import cached_property
from itertools import chain, islice
from typing import Any, NamedTuple

import jax
import numpy as np
from flax import nnx
from ml_collections import ConfigDict

from evisum_core.data.batches import Batch, stack, training_row
from evisum_core.data.examples import Example
from evisum_core.generation import ENCODER_BUCKET, Generator, Request, Written
from evisum_core.method import Method, Noise, Reading, Term
from evisum_core.nn.transformer import Architecture, rematerialized
from evisum_core.nn.weights import Blueprint, Weights
from evisum_core.precisions import PRECISIONS
from evisum_core.progress import progress
from evisum_core.scores import NO_THRESHOLDS, DocumentScores, Thresholds, document_scores, token_scores
from evisum_core.search import SearchSettings
from evisum_core.selection import Chosen
from evisum_core.tokenizer import Tokenizer
from evisum_core.views import Views, views
from evisum_core.windows import (
    Array,
    Layout,
    Window,
    bucket,
    even_windows,
    framed_length,
    padded,
    scoring_windows,
    with_opening,
)

Tokenized = Sequence[Sequence[int]]  # A document's tokens, sentence by sentence.


class Selected(NamedTuple):
    """A document to summarize."""

    document: Tokenized
    evidence: Chosen
    scores: Array = None  # [S]
    banned: frozenset[int] = frozenset()


# A summary's parts, each with the indices of the sentences in its window.
Summary = list[tuple[list[int], Written]]


class _Plan(NamedTuple):
    """One window to write from."""

    indices: list[int]  # of its sentences
    inputs: Any
    length: int
    readable: list[int]
    quotable: bool


def window_layout(method: Method[Any], config: ConfigDict) -> Layout:
    return Layout(method.framing, config.data.max_source_tokens, config.data.max_sentences)


class Pipeline[Model: nnx.Module]:
    """Reads a document of any length, window by window."""

    def __init__(
        self,
        method: Method[Model],
        config: ConfigDict,
        architectures: Mapping[str, Architecture],
        tokenizer: Tokenizer,
        precision: str,
        extractor_tokenizer: Tokenizer | None = None,
    ) -> None:
        self.method, self.architectures, self._remat = method, architectures, config.train.remat
        self.tokenizer = tokenizer
        self.extractor_tokenizer = extractor_tokenizer
        self.layout = window_layout(method, config)
        self.rule = method.evidence
        self.blueprint = Blueprint(
            lambda rngs: method.build(config, architectures, PRECISIONS.get(precision, precision), rngs)
        )
        self._decode, self._max_target = config.decode, config.data.max_target_tokens
        self._encode = jax.jit(lambda weights, source: method.encode(self.blueprint(weights), source))
        self._score = jax.jit(lambda weights, *inputs: method.score(self.blueprint(weights), *inputs))

    def row(self, example: Example) -> Batch:
        return training_row(example, self.tokenizer, self.layout, self._max_target, self.extractor_tokenizer)

    def loss(self, weights: Weights, batch: Batch, noise: Noise | None) -> dict[str, Term]:
        model = self.blueprint(weights)
        return self.method.loss(rematerialized(model) if self._remat else model, batch, noise)

    def encode(self, weights: Weights, document: Tokenized) -> list[np.ndarray]:
        """The slow part of scoring, for each window."""
        windows = list(scoring_windows(self._pieces(document), self.layout))
        sources = (stack([self._views(window).marked]) for _, window in progress(windows, "Reading", "window"))
        return [np.asarray(self._encode(weights, source)) for source in sources]

    def score(
        self,
        weights: Weights,
        document: Tokenized,
        thresholds: Thresholds = NO_THRESHOLDS,
        encoded: Sequence[np.ndarray] | None = None,
    ) -> DocumentScores:
        lengths, encoded = list(map(len, document)), encoded or self.encode(weights, document)
        windows = zip(scoring_windows(self._pieces(document), self.layout), encoded, strict=True)
        if not self.rule.of_tokens:
            places = np.arange(self.layout.max_sentences)[None]
            scored = (
                (indices, jax.device_get(self._score(weights, states, places < len(indices), thresholds)))
                for (indices, _), states in windows
            )
            return document_scores(scored, lengths)
        scores: dict[int, Array] = {}
        for (indices, window), logits in windows:
            _, plain, places = self._views(window)
            for place, index in enumerate(indices):
                scores.setdefault(index, logits[0, places[plain.sentence == place]])
        return token_scores(np.concatenate(list(scores.values())), lengths)

    def _pieces(self, document: Tokenized) -> Tokenized:
        """Where every token needs a score, a sentence that would not fit behind the opening is read in pieces."""
        if not self.rule.of_tokens:
            return document
        size = self.layout.max_tokens // 2 - 2
        return [part[start : start + size] for part in document for start in range(0, max(len(part), 1), size)]

    def write(self, weights: Weights, choices: Sequence[Selected]) -> list[Summary]:
        planned = [list(self._plans(choice)) for choice in choices]
        written = self._generator(weights, [[self._generator.part(*plan[1:]) for plan in plans] for plans in planned])
        return [
            list(zip((plan.indices for plan in plans), parts, strict=True))
            for plans, parts in zip(planned, written, strict=True)
        ]

    def text(self, summary: Summary) -> str:
        return " ".join(filter(None, (self.tokenizer.decode(part.tokens) for _, part in summary)))

    def log_probabilities(self, weights: Weights, choices: Sequence[Selected], summaries: Sequence[str]) -> list[float]:
        """Each summary's mean over its tokens, given a choice that fits one window."""
        requests = [Request(plan.inputs, plan.length) for plan in (next(self._plans(choice)) for choice in choices)]
        return self._generator.log_probabilities(weights, requests, list(map(self.tokenizer.encode, summaries)))

    @cached_property
    def search_settings(self) -> SearchSettings:
        given = {field.name: self._decode[field.name] for field in fields(SearchSettings) if field.name in self._decode}
        return SearchSettings(self.tokenizer.eos, self.tokenizer.eos, forced_first=self.tokenizer.bos, **given)

    @cached_property
    def _generator(self) -> Generator[Model]:
        assert self.method.decoding, "this model only extracts"
        words = self.tokenizer.words() if self._decode.block_words else None
        return Generator(self.blueprint, self.method.decoding, self.search_settings, words)

    def _plans(self, choice: Selected) -> Iterator[_Plan]:
        """The evidence in its place within as much of the opening as fits one window, or else in several parts."""
        document, evidence, size = choice.document, choice.evidence, self.layout.max_sentences
        read = with_opening(document, evidence.sentences, self.layout, choice.banned)
        flags = chain.from_iterable(evidence.flags(index, len(document[index])) for index in read)
        scores = np.zeros(len(document)) if choice.scores is None else choice.scores
        for window in even_windows([document[index] for index in read], self.layout):
            indices, source = [read[place] for place in window.indices], self._views(window)
            its_flags = [list(islice(flags, len(sentence))) for sentence in window.sentences]
            kept = padded([False, *chain(*its_flags)], len(source.plain.ids), dtype=bool)
            inputs = self.method.decoder_inputs(Reading(source, kept, padded(scores[indices], size, 0, np.float32)))
            readable = source.plain.ids[kept if self.method.reads_only_evidence else source.plain.sentence >= 0]
            whole = all(all(sentence) or not any(sentence) for sentence in its_flags)
            if len(readable):
                yield _Plan(indices, stack([inputs]), len(jax.tree.leaves(inputs)[0]), readable.tolist(), whole)

    def _views(self, window: Window) -> Views:
        tokens = bucket(framed_length(window, self.layout.framing), ENCODER_BUCKET, self.layout.max_tokens)
        return views(window, self.tokenizer, self.layout, tokens, self.extractor_tokenizer)
