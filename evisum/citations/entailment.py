"""A BART that was trained to tell whether one text follows from another."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import Array

from evisum_core.errors import InputError
from evisum_core.nn.bart import Bart
from evisum_core.nn.inference import pretrained_weights
from evisum_core.nn.layers import Linear, widened
from evisum_core.nn.pretrained import read_architecture
from evisum_core.nn.transformer import Architecture
from evisum_core.nn.weights import Blueprint
from evisum_core.precisions import PRECISIONS
from evisum_core.replicas import Replicas
from evisum_core.tokenizer import Tokenizer
from evisum_core.windows import bucket, padded

_BUCKET = 64


class _Head(nnx.Module):
    def __init__(self, width: int, labels: int, rngs: nnx.Rngs) -> None:
        self.dense, self.output = Linear(width, width, rngs), Linear(width, labels, rngs)


class Classifier(Bart):
    def __init__(self, architecture: Architecture, dtype: str, rngs: nnx.Rngs) -> None:
        super().__init__(architecture, dtype, rngs)
        self.classification_head = _Head(architecture["d_model"], len(architecture["id2label"]), rngs)

    def probabilities(self, ids: Array, length: Array) -> Array:
        """[N] -> [labels]. The decoder reads the same tokens, behind the last of them."""
        mask = (jnp.arange(len(ids)) < length)[None]
        previous = jnp.roll(ids, 1).at[0].set(ids[length - 1])
        last = self.decoded(previous[None], self.encoder(ids[None], mask), mask)[0, length - 1]
        head = self.classification_head
        return jax.nn.softmax(widened(head.output(jnp.tanh(head.dense(last)))))


class EntailmentModel:
    def __init__(self, checkpoint: str, precision: str) -> None:
        architecture = read_architecture(checkpoint, "bart")
        labels = {name.lower(): int(number) for number, name in architecture.get("id2label", {}).items()}
        if "entailment" not in labels:
            raise InputError(f"{checkpoint} was not trained for entailment: none of its labels has that name")
        blueprint = Blueprint(lambda rngs: Classifier(architecture, PRECISIONS[precision], rngs))
        self._label, self._window = labels["entailment"], architecture["max_position_embeddings"]
        self._tokenizer = Tokenizer.pretrained(checkpoint)
        self._weights = Replicas(pretrained_weights(checkpoint, "bart", blueprint.shapes, precision))
        self._probabilities = jax.jit(lambda weights, *inputs: blueprint(weights).probabilities(*inputs))

    def __call__(self, premise: str, claim: str) -> float:
        """What exceeds the window is read in pieces: each piece of the claim must follow from one of the premise."""
        claims = _pieces(self._tokenizer.encode(claim), self._window // 2)
        premises = _pieces(self._tokenizer.encode(premise), self._window - len(claims[0]) - 4)
        return min(max(self._follows(first, second) for first in premises) for second in claims)

    def _follows(self, premise: list[int], claim: list[int]) -> float:
        bos, eos = self._tokenizer.bos, self._tokenizer.eos
        ids = [bos, *premise, eos, eos, *claim, eos]
        inputs = padded(ids, bucket(len(ids), _BUCKET, self._window)), len(ids)
        return float(np.asarray(self._probabilities(self._weights(), *inputs))[self._label])


def _pieces(tokens: list[int], size: int) -> list[list[int]]:
    return [tokens[start : start + size] for start in range(0, max(len(tokens), 1), size)]
