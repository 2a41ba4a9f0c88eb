"""Weights in the form that inference reads fastest."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import accumulate
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax import ShapeDtypeStruct

from evisum_core import hub
from evisum_core.cache_entries import get_cache_directory, read_file_entry_into, write_file_entry
from evisum_core.files import digest
from evisum_core.nn.pretrained import stored_weights
from evisum_core.nn.quantized import Quantized, quantized
from evisum_core.nn.weights import Weights
from evisum_core.source_digest import compute_source_digest

_LARGE = re.compile(r".*(/layers/\d+/.*/weight|tokens)")  # The matrices of a stack, and token tables.
_ALIGNMENT = 64  # bytes, at which JAX takes a NumPy array without copying it
_quantized = jax.jit(quantized)


class _Block:
    """All weights in one array, for which NumPy asks for huge pages. The large matrices are in `precision`."""

    def __init__(self, shapes: Mapping[str, ShapeDtypeStruct], precision: str) -> None:
        forms, tree = jax.tree.flatten({name: _form(name, value.shape, precision) for name, value in shapes.items()})
        sizes = [form.size * form.dtype.itemsize for form in forms]
        *starts, end = accumulate((size + -size % _ALIGNMENT for size in sizes), initial=0)
        spacious = np.zeros(end + _ALIGNMENT, np.uint8)
        self.bytes = spacious[-spacious.ctypes.data % _ALIGNMENT :][:end]
        self.weights = jax.tree.unflatten(
            tree, [np.ndarray(x.shape, x.dtype, self.bytes, start) for x, start in zip(forms, starts, strict=True)]
        )

    def fill(self, weights: Iterable[tuple[str, np.ndarray]]) -> None:
        for name, value in weights:
            place = self.weights[name]
            jax.tree.map(np.copyto, place, _quantized(value) if isinstance(place, Quantized) else value)

    def read(self, path: Path) -> bool:
        return read_file_entry_into(path, self.bytes.data)

    def write(self, path: Path) -> None:
        """In place of the other versions in its folder."""
        with suppress(OSError):  # A summary does not need a cache that can be written.
            for outdated in path.parent.glob("*"):
                outdated.unlink()
            write_file_entry(path, self.bytes.data)


def _form(name: str, shape: tuple[int, ...], precision: str) -> ShapeDtypeStruct | Quantized:
    large = len(shape) == 2 and _LARGE.fullmatch(name)
    values = ShapeDtypeStruct(shape, jnp.dtype(precision if large else "float32"))
    return Quantized(values, ShapeDtypeStruct(shape[:1], jnp.float32)) if values.dtype == jnp.int8 else values  # type: ignore[arg-type]


def pretrained_weights(model: str, family: str, shapes: Mapping[str, ShapeDtypeStruct], precision: str) -> Weights:
    """A checkpoint in `precision`. It is converted once, and then read from the cache."""
    block, converts = _Block(shapes, precision), precision != "float32"
    if not (converts and block.read(_cache_file(model, shapes, precision))):
        block.fill(stored_weights(model, family, shapes))
        if converts:
            block.write(_cache_file(model, shapes, precision))  # Its name has changed if that was a download.
    return dict(jax.device_put(block.weights))


def _cache_file(model: str, shapes: Mapping[str, ShapeDtypeStruct], precision: str) -> Path:
    source = hub.require_file(model, "config.json").parent.resolve()
    files = (file for pattern in ("config.json", "*.safetensors", "*.msgpack") for file in source.glob(pattern))
    stamps = sorted((file.name, (stat := file.stat()).st_size, stat.st_mtime_ns, stat.st_ctime_ns) for file in files)
    directory = get_cache_directory("weights") / digest([str(source), sorted(shapes), precision])
    layout = sorted((name, value.shape) for name, value in shapes.items())
    return directory / digest([compute_source_digest(__name__), layout, stamps])


def inference_weights(weights: Weights, precision: str) -> Weights:
    if precision == "float32":
        return weights
    block = _Block(weights, precision)
    block.fill((name, np.asarray(value)) for name, value in weights.items())
    return dict(jax.device_put(block.weights))
