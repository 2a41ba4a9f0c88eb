"""A summary with its evidence. Offsets count code points in `text`."""

import dataclasses
import json
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from evisum_core.scores import Matrix
from evisum_core.text import collapse_spaces

if TYPE_CHECKING:
    from evisum.documents import Document
    from evisum.explorer.widget import Explorer
    from evisum.options import Options
    from evisum.summarizer import Summarizer

SCORE_NAMES = "score", "informativeness", "relevance", "novelty"  # Fields of `Sentence`.


@dataclass(frozen=True)
class Sentence:
    """A score that the model does not have, or did not need, is None."""

    start: int
    end: int
    selected: bool
    page: int | None = None  # On which it starts, from 1, in a file that has pages.
    score: float | None = None
    informativeness: float | None = None
    relevance: float | None = None
    novelty: float | None = None
    kind: str = "paragraph"  # Of its block: a value of `BlockKind`.
    section: str | None = None  # The latest title or heading.
    speaker: str | None = None
    time: str | None = None

    def format_location(self) -> str:
        """Returns what a citation shows, such as "page 3" or "Anna, 00:01:05". It is empty in most formats."""
        return ", ".join(filter(None, (f"page {self.page}" if self.page else None, self.speaker, self.time)))


@dataclass(frozen=True)
class Evidence:
    start: int
    end: int


@dataclass(frozen=True)
class Claim:
    """A sentence of the summary."""

    text: str
    cites: list[int]  # The indices of the evidence sentences that it draws on, the main one first.
    support: float  # From 0 to 1.
    unsupported: list[str]  # Its names, numbers and quotations that the evidence lacks.


@dataclass(frozen=True)
class Token:
    """A token that a pointer-generator wrote."""

    text: str
    p_gen: float
    p_sen: float
    copied: dict[int, float]  # By sentence index, the share of the token's probability that was copied from there.


@dataclass(frozen=True)
class Result:
    id: Any
    text: str = dataclasses.field(repr=False)
    summary: str
    sentences: list[Sentence] = dataclasses.field(repr=False)
    evidence: list[Evidence]
    claims: list[Claim]
    warnings: list[str]
    parts: list[list[int]] = dataclasses.field(default_factory=list)  # Groups of sentences, each of which replays.
    matrices: Sequence[Matrix] = dataclasses.field(default_factory=list, repr=False, compare=False)
    tokens: list[Token] = dataclasses.field(default_factory=list, repr=False)
    # What a notebook needs to steer it. It is no field, so that copies and pickles leave the model behind.
    origin: ClassVar[tuple["Summarizer", "Document", "Options"] | None] = None

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "origin"}

    @property
    def evidence_texts(self) -> list[str]:
        return [self.text[span.start : span.end] for span in self.evidence]

    @cached_property
    def quotations(self) -> dict[int, str]:
        """By index, the evidence in each sentence that has any, on one line and with its gaps marked."""
        starts = [sentence.start for sentence in self.sentences]
        groups = groupby(self.evidence, lambda span: bisect_right(starts, span.start) - 1)
        return {
            index: " … ".join(collapse_spaces(self.text[span.start : span.end]) for span in spans)
            for index, spans in groups
        }

    def to_dict(self, explain: bool = False) -> dict[str, Any]:
        """`matrices` and `tokens` are large, and are left out unless `explain`."""
        fields = dataclasses.asdict(dataclasses.replace(self, matrices=[], tokens=self.tokens if explain else []))
        if not explain:
            return {name: value for name, value in fields.items() if name not in ("matrices", "tokens")}
        matrices = [{name: np.asarray(x).tolist() for name, x in matrix._asdict().items()} for matrix in self.matrices]
        return fields | {"matrices": matrices}

    def to_json(self, explain: bool = False) -> str:
        """One line of ASCII."""
        return json.dumps(self.to_dict(explain))

    def to_html(self) -> str:
        """A page that loads nothing."""
        from evisum.explorer import page, state

        return page.opening() + page.entry(state.whole_state(self))

    def explore(self) -> "Explorer":
        """The widget that a notebook shows for this result. Its `result` follows its controls."""
        from evisum.explorer.widget import Explorer

        return Explorer(self)

    def _repr_mimebundle_(self, **options: Any) -> Any:
        data, metadata = self.explore()._repr_mimebundle_(**options) or ({}, {})
        return data | {"text/plain": self.summary}, metadata
