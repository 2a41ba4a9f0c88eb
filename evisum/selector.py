"""The default model's selector: a small ESCA interaction matrix over frozen sentence features."""

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array
from ml_collections import ConfigDict

from esca_jax.control import controlled_scores
from esca_jax.extractor import stack_config
from esca_jax.interaction import InteractionMatrix, masked_mean
from esca_jax.ranking import RankingLoss
from evisum.features import Features, blocks
from evisum_core.data.batches import stack
from evisum_core.nn.dropout import Draws, dropout
from evisum_core.nn.layers import INIT_STD, Linear, normal_weights
from evisum_core.nn.transformer import Encoder
from evisum_core.nn.weights import Blueprint, Weights
from evisum_core.scores import NO_THRESHOLDS, BlockScores, DocumentScores, SentenceScores, Thresholds, document_scores
from evisum_core.training.presets import Presets, optimizer_group
from evisum_core.training.workdir import Manifest

PRESETS = Presets(
    name="selector",
    main={
        "data.articles": 1200,
        "data.validation_rows": 489,
        "model.abstractor": "facebook/bart-large-cnn",
        "model.width": 128,
        "model.dropout": 0.3,
        "model.scale": 10.0,
        "model.block_sentences": 96,
        "model.scorer": "matrix",
        "model.ranking_loss": "pairwise",
        "model.term_weight": 1.0,
        "train.steps": 300,
        "train.microbatch_size": 32,
        "train.precision": "float32",
        "train.log_every": 50,
        **optimizer_group("all", ".", 5e-4, 20, weight_decay=0.1),
    },
    variants={},
    choices={"scorer": ("matrix", "self_attention"), "ranking_loss": ("pairwise", "pointwise")},
)

_POSITION_EDGES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)  # Sentences from the last edge on share one position.


class Selector(nnx.Module):
    def __init__(self, config: ConfigDict, feature_width: int, rngs: nnx.Rngs) -> None:
        model, width = config.model, config.model.width
        self.project = Linear(feature_width, width, rngs)
        self.positions = normal_weights((len(_POSITION_EDGES) + 1, width), rngs)
        self.length = normal_weights((width,), rngs)
        # The encoder takes the start of every window for the start of an article. This lets the selector know better.
        self.later_window = normal_weights((width,), rngs)
        self.has_matrix = model.scorer == "matrix"
        if self.has_matrix:
            self.matrix = InteractionMatrix(width, rngs, INIT_STD)
        else:
            self.sentence_layers = Encoder(stack_config(width, layers=2, heads=4, hidden=4 * width, rate=0.1), rngs)
            self.head = Linear(width, 1, rngs)
        self.ranking_loss = RankingLoss(model.ranking_loss, typical=model.scale / 2 if self.has_matrix else 0)
        self.dropout_rate = model.dropout
        self.scale = model.scale

    def __call__(
        self, features: Features, mask: Array, thresholds: Thresholds = NO_THRESHOLDS, rngs: Draws | None = None
    ) -> BlockScores:
        states = dropout(jax.nn.standardize(features.states), self.dropout_rate, rngs)
        h = (
            self.project(states)
            + self.positions[...][jnp.digitize(features.position, jnp.array(_POSITION_EDGES))]
            + self.length[...] * (jnp.log1p(features.tokens) - 3)[..., None]
            + self.later_window[...] * (features.window > 0)[..., None]
        )
        if not self.has_matrix:
            return BlockScores(SentenceScores(self.head(self.sentence_layers(h, mask, rngs))[..., 0]))
        return controlled_scores(self.matrix(h, mask), mask, thresholds, self._centrality)

    def _centrality(self, q: Array, mask: Array) -> Array:
        """The scaled mean of a row, which suits any number of sentences."""
        return self.scale * masked_mean(q, mask[:, None], axis=2)


class Scorer:
    """The selector, over a document of any length."""

    def __init__(self, manifest: Manifest) -> None:
        width = manifest.architectures["abstractor"]["d_model"]
        self.blueprint = Blueprint(lambda rngs: Selector(manifest.config, width, rngs))
        self._block_size = manifest.config.model.block_sentences
        self._score = jax.jit(lambda weights, *inputs: self.blueprint(weights)(*inputs))

    def __call__(self, weights: Weights, features: Features, thresholds: Thresholds = NO_THRESHOLDS) -> DocumentScores:
        scored = (
            (block.position[mask], jax.device_get(self._score(weights, *stack([(block, mask)]), thresholds)))
            for block, mask in blocks(features, self._block_size)
        )
        return document_scores(scored, features.tokens.tolist())
