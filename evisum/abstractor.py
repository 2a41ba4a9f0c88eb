"""Plain BART: a summary that is a function of one text alone."""

from collections.abc import Mapping, MutableMapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from jax import Array

from evisum_core.generation import ENCODER_BUCKET, Decoding, Generator, Part, Request, checkpoint_settings
from evisum_core.nn.bart import Bart
from evisum_core.nn.inference import pretrained_weights
from evisum_core.nn.pretrained import read_architecture
from evisum_core.nn.weights import Blueprint
from evisum_core.passages import passages
from evisum_core.precisions import PRECISIONS
from evisum_core.replicas import Replicas
from evisum_core.tokenizer import Tokenizer
from evisum_core.windows import Framing, Layout, Source, Window, bucket, frame, framed_length


def _encode(model: Bart, inputs: tuple[Array, Array]) -> tuple[Array, Array]:
    ids, mask = inputs
    return model.encoder(ids, mask), mask


DECODING = Decoding(_encode, Bart.start, Bart.step)


def _inputs(source: Source) -> tuple[Array, Array]:
    return source.ids[None], source.mask[None]


class Abstractor:
    def __init__(self, checkpoint: str, precision: str, search_overrides: Mapping[str, Any] = {}) -> None:
        """`search_overrides` replaces fields of the checkpoint's `SearchSettings`."""
        architecture = read_architecture(checkpoint, "bart")
        blueprint = Blueprint(lambda rngs: Bart(architecture, PRECISIONS[precision], rngs))
        window = architecture["max_position_embeddings"]
        self.checkpoint, self.search_overrides = checkpoint, dict(search_overrides)
        self._no_states = np.zeros((1, 0, architecture["d_model"]), PRECISIONS[precision])
        self.layout = Layout(Framing.PLAIN, max_tokens=window, max_sentences=window)
        self.tokenizer = Tokenizer.pretrained(checkpoint)
        settings = replace(checkpoint_settings(checkpoint), **self.search_overrides)
        self._generator = Generator(blueprint, DECODING, settings)
        self._weights = Replicas(pretrained_weights(checkpoint, "bart", blueprint.shapes, precision))

    def __call__(self, texts: Sequence[str]) -> list[list[str]]:
        """Each text's summary, in several parts if the text is longer than the window."""
        return self.write(list(map(self.requests, texts)))

    def requests(self, text: str) -> list[Part]:
        sources = map(self.source, passages(text, self.tokenizer, self.layout))
        return [self._generator.part(_inputs(s), len(s.ids), s.ids[s.sentence >= 0].tolist()) for s in sources]

    def write(self, jobs: Sequence[Sequence[Part]]) -> list[list[str]]:
        written = self._generator(self._weights(), jobs)
        return [[self.tokenizer.decode(part.tokens) for part in parts] for parts in written]

    def log_probabilities(self, texts: Sequence[str], summaries: Sequence[str]) -> list[float]:
        """Each summary's mean over its tokens, given a text that fits the window."""
        sources = [self.source(passages(text, self.tokenizer, self.layout)[0]) for text in texts]
        requests = [Request(_inputs(source), len(source.ids)) for source in sources]
        return self._generator.log_probabilities(self._weights(), requests, list(map(self.tokenizer.encode, summaries)))

    def warm_up(self) -> None:
        """For another thread to call while a document is scored."""
        self._generator.warm_up(self._weights(), (self._no_states, np.zeros((1, 0), bool)))

    def remember(self, memory: MutableMapping[bytes, Any]) -> None:
        """From now on, a window that is in `memory` is not encoded again."""
        self._generator.memory = memory

    def source(self, window: Window) -> Source:
        length = bucket(framed_length(window, Framing.PLAIN), ENCODER_BUCKET, self.layout.max_tokens)
        return frame(window, self.tokenizer, Framing.PLAIN, length, len(window.sentences))

    def states(self, source: Source) -> np.ndarray:
        """The encoder's last layer for one window, [N, width]."""
        return np.asarray(self._generator.encode(self._weights(), _inputs(source))[0][0], np.float32)
