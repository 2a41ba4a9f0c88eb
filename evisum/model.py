"""What the summarizer asks of a model."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from evisum.encodings import Encoding
from evisum.result import Token
from evisum_core.scores import DocumentScores, Thresholds
from evisum_core.selection import Chosen, EvidenceRule
from evisum_core.tokenizer import Tokenizer
from evisum_core.windows import Layout


class Choice(NamedTuple):
    sentences: Sequence[str]
    evidence: Chosen
    scores: np.ndarray | None
    banned: frozenset[int] = frozenset()  # These stay out even of a window that holds more than the evidence.

    @property
    def texts(self) -> list[str]:
        return [self.sentences[index] for index in self.evidence.sentences]

    def within(self, indices: Sequence[int]) -> "Choice":
        """The same choice in a document of these sentences alone."""
        kept, tokens = set(self.evidence.sentences), self.evidence.tokens
        evidence = Chosen(
            [place for place, index in enumerate(indices) if index in kept],
            tokens and [tokens[index] for index in indices],
        )
        scores = None if self.scores is None else self.scores[list(indices)]
        return Choice([self.sentences[index] for index in indices], evidence, scores)


class Writing(NamedTuple):
    parts: list[str]  # one for each window
    warnings: list[str]
    tokens: list[Token]
    replays: Sequence[list[int]] = ()  # Groups of evidence sentences, each summarized as a text of its own.


class Model(Protocol):
    tokenizer: Tokenizer
    layout: Layout
    rule: EvidenceRule
    writes: bool  # False for a model that only extracts.
    has_matrix: bool
    expects_english: bool
    steered_by_scores: bool  # The scores act on the summary, and not only through the choice of evidence.

    def encode(self, sentences: Sequence[str]) -> Encoding:
        """The slow part of scoring, on which no control acts."""

    def score(self, sentences: Sequence[str], encoding: Encoding, thresholds: Thresholds) -> DocumentScores: ...

    def write(self, choices: Sequence[Choice]) -> list[Writing]: ...

    def log_probabilities(self, choices: Sequence[Choice], summaries: Sequence[str]) -> list[float]:
        """Each summary's mean over its tokens, given the evidence alone. All of a choice must fit one window."""


def parts_warning(parts: int) -> list[str]:
    return [f"The evidence spans more than the model's window, and was summarized in {parts} parts."] * (parts > 1)
