"""What a paper gives the core."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from flax import nnx
from jax import Array
from ml_collections import ConfigDict

from evisum_core.data.batches import Batch
from evisum_core.generation import Decoding
from evisum_core.nn.dropout import Draws
from evisum_core.nn.transformer import Architecture
from evisum_core.nn.weights import Weights
from evisum_core.scores import BlockScores, Thresholds
from evisum_core.selection import EvidenceRule
from evisum_core.tokenizer import Tokenizer
from evisum_core.views import Views
from evisum_core.windows import Framing, Source


class Term(NamedTuple):
    """A part of a loss: `weight * total / divisor`, with sums kept apart so that microbatches add up exactly.

    `divisor` may depend on the batch alone. A term of weight 0 is only logged.
    """

    total: Array
    divisor: Array
    weight: Any = 1.0


class Noise(NamedTuple):
    """The randomness of one training step. A loss that is given None is deterministic."""

    dropout: Draws | None
    example_keys: Array  # [B], the same however the batch is split
    progress: Array  # from 0 at the first step to 1 at the last


# A part of a model that starts from a checkpoint. For each family that it may be of: the start of names in the model
# -> the start of those names in the checkpoint. Without a checkpoint it is of the first family.
Backbone = Mapping[str, Mapping[str, str]]


class Reading(NamedTuple):
    """A window to write from."""

    source: Views
    kept: Array  # [N] True on the evidence in `source.plain`
    scores: Array  # [S] as `Method.score` gave them, thresholds included; 0 where nothing was scored


@dataclass(frozen=True)
class Method[Model: nnx.Module]:
    framing: Framing
    backbones: Mapping[str, Backbone]  # by the key in `config.model` that names the checkpoint; the writer last
    build: Callable[[ConfigDict, Mapping[str, Architecture], str, nnx.Rngs], Model]  # (config, ..., dtype, ...)
    loss: Callable[[Model, Batch, Noise | None], dict[str, Term]]
    # Scoring is in two steps, so that a threshold can change without the slow one.
    encode: Callable[[Model, Source], Array]  # A model that scores tokens gives their scores, [B, N].
    score: Callable[[Model, Array, Array, Thresholds], BlockScores]  # (model, encoded, sentence mask, thresholds)
    evidence: EvidenceRule
    decoding: Decoding[Model] | None = None  # None for a model that only extracts
    reads_only_evidence: bool = True
    # Those that start as copies of other initial ones.
    copied_weights: Callable[[Weights, Tokenizer], Weights] = lambda weights, tokenizer: {}
    has_matrix: bool = False  # Without one, thresholds have nothing to act on.
    # On the host: what `Decoding.encode` is given, without a batch axis. Its first array is [N].
    decoder_inputs: Callable[[Reading], Any] = lambda reading: reading


MethodOf = Callable[[ConfigDict], Method[Any]]  # A paper's variants differ in more than their weights.
