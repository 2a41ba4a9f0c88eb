"""The default model, and other selectors for a frozen BART."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import jax
import numpy as np
import safetensors.numpy

from evisum import selector
from evisum.abstractor import Abstractor
from evisum.encodings import Encoding
from evisum.features import Features, sentence_features, summed_states
from evisum.length import part_groups, usual_evidence
from evisum.model import Choice, Writing, parts_warning
from evisum_core.replicas import Replicas
from evisum_core.scores import DocumentScores, Thresholds
from evisum_core.selection import EvidenceRule
from evisum_core.training.checkpoints import final_weights
from evisum_core.training.workdir import Manifest
from evisum_core.windows import Window

DEFAULT_SELECTOR = Path(__file__).parent / "default_selector"
SELECTOR_WEIGHTS = "weights.safetensors"


class SelectorModel:
    """A frozen BART, whose encoder feeds the selector and which then summarizes the evidence as a text of its own."""

    writes, steered_by_scores, expects_english = True, False, True

    def __init__(self, manifest: Manifest, workdir: Path, precision: str, step: int | None = None) -> None:
        self.has_matrix = manifest.config.model.scorer == "matrix"
        self.read_window: Callable[[Abstractor, Window], np.ndarray] = summed_states
        self._scorer = selector.Scorer(manifest)
        if (workdir / SELECTOR_WEIGHTS).exists():
            self._weights = Replicas(jax.device_put(safetensors.numpy.load_file(workdir / SELECTOR_WEIGHTS)))
        else:
            self._weights = Replicas(final_weights(workdir, self._scorer.blueprint.shapes, step))
        self.abstractor = Abstractor(manifest.config.model.abstractor, precision, manifest.config.get("decode", {}))
        self.tokenizer, self.layout = self.abstractor.tokenizer, self.abstractor.layout
        least_tokens = partial(usual_evidence, self.layout.max_tokens)
        self.rule = EvidenceRule(0, repeat_limit=0.5, joint_core=True, least_tokens=least_tokens)

    def encode(self, sentences: Sequence[str]) -> Encoding:
        tokens = self.tokenizer.encode_sentences(sentences)
        return sentence_features(tokens, self.layout, partial(self.read_window, self.abstractor))

    def score(self, sentences: Sequence[str], encoding: Encoding, thresholds: Thresholds) -> DocumentScores:
        return self._scorer(self._weights(), Features(*encoding), thresholds)

    def write(self, choices: Sequence[Choice]) -> list[Writing]:
        groups = list(map(self._groups, choices))
        texts = [
            " ".join(c.sentences[i] for i in group) for c, its in zip(choices, groups, strict=True) for group in its
        ]
        summaries = iter(self.abstractor(texts))
        written = [[part for _ in its for part in next(summaries)] for its in groups]
        return [Writing(parts, parts_warning(len(parts)), [], its) for parts, its in zip(written, groups, strict=True)]

    def _groups(self, choice: Choice) -> list[list[int]]:
        indices = list(choice.evidence.sentences)
        if len(indices) + len(choice.banned) == len(choice.sentences):  # A whole text gets a part for each window.
            return [indices]
        lengths = list(map(len, self.tokenizer.encode_sentences(choice.texts)))
        return [[indices[place] for place in group] for group in part_groups(self.layout.max_tokens, lengths)]

    def log_probabilities(self, choices: Sequence[Choice], summaries: Sequence[str]) -> list[float]:
        return self.abstractor.log_probabilities([" ".join(choice.texts) for choice in choices], summaries)
