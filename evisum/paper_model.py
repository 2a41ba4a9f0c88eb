"""ESCA and EASE from a workdir."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from evisum.encodings import Encoding
from evisum.model import Choice, Writing, parts_warning
from evisum.result import Token
from evisum_core import pipeline
from evisum_core.method import MethodOf
from evisum_core.replicas import Replicas
from evisum_core.scores import DocumentScores, Thresholds
from evisum_core.training.trained import load_trained
from evisum_core.training.workdir import Manifest


class PaperModel:
    """A model trained by `esca_jax.train` or `ease_jax.train`."""

    expects_english = False  # Its training data may be in any language.

    def __init__(
        self, method_of: MethodOf, manifest: Manifest, workdir: Path, precision: str, step: int | None = None
    ) -> None:
        self._pipeline, weights = load_trained(method_of, manifest, workdir, precision, step)
        self._weights = Replicas(weights)
        method = self._pipeline.method
        self.tokenizer = self._pipeline.tokenizer
        self.layout, self.rule = self._pipeline.layout, self._pipeline.rule
        self.writes = method.decoding is not None
        self.has_matrix = method.has_matrix
        self.steered_by_scores = self.writes and not method.reads_only_evidence

    def encode(self, sentences: Sequence[str]) -> Encoding:
        return self._pipeline.encode(self._weights(), self.tokenizer.encode_sentences(sentences))

    def score(self, sentences: Sequence[str], encoding: Encoding, thresholds: Thresholds) -> DocumentScores:
        return self._pipeline.score(self._weights(), self.tokenizer.encode_sentences(sentences), thresholds, encoding)

    def write(self, choices: Sequence[Choice]) -> list[Writing]:
        documents = list(map(self._tokenized, choices))
        summaries = self._pipeline.write(self._weights(), documents)
        return [
            Writing(self._parts(choice, document, summary), self._warnings(document, summary), self._tokens(summary))
            for choice, (document, *_), summary in zip(choices, documents, summaries, strict=True)
        ]

    def log_probabilities(self, choices: Sequence[Choice], summaries: Sequence[str]) -> list[float]:
        if self.steered_by_scores:  # The decoder reads whatever is there, so the rest has to go.
            choices = [choice.within(choice.evidence.sentences) for choice in choices]
        return self._pipeline.log_probabilities(self._weights(), list(map(self._tokenized, choices)), summaries)

    def _tokenized(self, choice: Choice) -> pipeline.Selected:
        return pipeline.Selected(self.tokenizer.encode_sentences(choice.sentences), *choice[1:])

    def _parts(self, choice: Choice, document: pipeline.Tokenized, summary: pipeline.Summary) -> list[str]:
        """A part that is too short to summarize is quoted from the source, since a tokenizer may lose characters."""
        parts, evidence = [], set(choice.evidence.sentences)
        for indices, (tokens, _) in summary:
            read = [index for index in indices if self.steered_by_scores or index in evidence]
            quoted = tokens == [token for index in read for token in document[index]]
            parts.append(" ".join(choice.sentences[i] for i in read) if quoted else self.tokenizer.decode(tokens))
        return parts

    def _warnings(self, document: pipeline.Tokenized, summary: pipeline.Summary) -> list[str]:
        warnings = parts_warning(len(summary))
        if self.steered_by_scores:
            warnings.append("This model reads more than its evidence, which lists its most central sentences.")
            if (read := len({index for indices, _ in summary for index in indices})) < len(document):
                warnings.append(
                    f"It scored all {len(document)} sentences, and wrote from {read}: the evidence and the opening."
                )
        if unknown := sum(not self.tokenizer.pieces[token] for sentence in document for token in sentence):
            warnings.append(f"This model's vocabulary cannot spell {unknown} of the words, so it cannot write them.")
        return warnings

    def _tokens(self, summary: pipeline.Summary) -> list[Token]:
        return [
            Token(text, float(p_gen), float(p_sen), {indices[i]: float(copied[i]) for i in np.flatnonzero(copied)})
            for indices, (ids, trace) in summary
            if trace is not None
            for token, text, p_gen, p_sen, copied in zip(ids, self.tokenizer.decode_each(ids), *trace, strict=True)
            if self.tokenizer.pieces[token]
        ]
