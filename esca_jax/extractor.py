"""From token states Z to sentence vectors h and their centrality c."""

from typing import NamedTuple

import jax
from flax import nnx
from jax import Array
from ml_collections import ConfigDict

from esca_jax.centrality import PageRank, WeightedCentrality
from esca_jax.control import controlled_scores
from esca_jax.interaction import InteractionMatrix, Interactions
from evisum_core.nn.dropout import Draws
from evisum_core.nn.layers import Linear, sinusoids, widened
from evisum_core.nn.transformer import Encoder, StackConfig
from evisum_core.scores import BlockScores, SentenceScores, Thresholds


class Extraction(NamedTuple):
    sentence_vectors: Array  # [B, S, D] h
    interactions: Interactions | None
    centrality: Array  # [B, S] c


def stack_config(width: int, layers: int, heads: int, hidden: int, rate: float) -> StackConfig:
    """PreSumm's Transformer, on which every stack that starts from random weights is modeled."""
    return StackConfig(width, layers, heads, hidden, "gelu_new", rate, rate, rate, norm_epsilon=1e-6, norm_first=True)


class Extractor(nnx.Module):
    def __init__(self, config: ConfigDict, width: int, rngs: nnx.Rngs) -> None:
        model = config.model
        self.sentence_layers = Encoder(
            stack_config(width, model.sentence_layers, model.heads, model.hidden, model.sentence_dropout), rngs
        )
        self.has_matrix = model.scorer == "matrix"
        if self.has_matrix:
            self.matrix = InteractionMatrix(width, rngs)
            self.centrality = (
                PageRank() if model.centrality == "pagerank" else WeightedCentrality(config.data.max_sentences)
            )
        else:
            self.head = Linear(width, 1, rngs)

    def __call__(self, pooled: Array, mask: Array, rngs: Draws | None) -> Extraction:
        """From one state for each sentence, [B, S, D]."""
        h = self.sentence_layers(pooled + sinusoids(*pooled.shape[1:]).astype(pooled.dtype), mask, rngs)
        if not self.has_matrix:
            return Extraction(h, None, jax.nn.softplus(self.head(widened(h))[..., 0]))
        interactions = self.matrix(h, mask)
        return Extraction(h, interactions, self.centrality(interactions.q, mask))

    def scores(self, extraction: Extraction, mask: Array, thresholds: Thresholds) -> BlockScores:
        if extraction.interactions is None:
            return BlockScores(SentenceScores(extraction.centrality, unmasked=extraction.centrality))
        return controlled_scores(extraction.interactions, mask, thresholds, self.centrality, self.unit(mask))

    def unit(self, mask: Array) -> Array | float:
        """Centrality over score."""
        return self.centrality.unit(mask) if self.has_matrix else 1.0
