"""A model's weights as a flat dictionary, by paths such as `encoder/stack/layers/0/expand/weight`."""

from collections.abc import Callable, Mapping
from typing import Any

import jax
from flax import nnx

Weights = dict[str, Any]


def _name(path: tuple[Any, ...]) -> str:
    return "/".join(map(str, path))


def weights_of(model: nnx.Module) -> Weights:
    return {_name(path): variable.get_value() for path, variable in nnx.to_flat_state(nnx.state(model))}


class Blueprint[Model: nnx.Module]:
    """A model without its weights. It is split once, so that compiled functions take plain dictionaries of arrays."""

    def __init__(self, build: Callable[[nnx.Rngs], Model]) -> None:
        self._build = build
        abstract = nnx.eval_shape(lambda: build(nnx.Rngs(0)))
        self._graph, state = nnx.split(abstract)
        self._paths = [path for path, _ in nnx.to_flat_state(state)]
        self.shapes: Mapping[str, jax.ShapeDtypeStruct] = weights_of(abstract)

    def initial_weights(self, seed: int, given: Weights | None = None) -> Weights:
        """The `given` weights, and seeded random ones for the rest."""
        given = given or {}

        def missing(key: jax.Array) -> Weights:
            weights = weights_of(self._build(nnx.Rngs(key)))
            return {name: value for name, value in weights.items() if name not in given}

        return jax.jit(missing)(jax.random.key(seed)) | given

    def __call__(self, weights: Weights) -> Model:
        state = nnx.from_flat_state([(path, nnx.Param(weights[_name(path)])) for path in self._paths])
        return nnx.merge(self._graph, state)
