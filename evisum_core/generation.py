"""Runs a decoder over many inputs, in few compiled shapes."""

from collections.abc import Callable, MutableMapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import numpy as np
from flax import nnx
from jax import Array

from evisum_core import hub
from evisum_core.errors import InputError
from evisum_core.nn.weights import Blueprint, Weights
from evisum_core.progress import progress
from evisum_core.runtime import decoding_batch_size, frugal_options, release_freed_memory, supports_cudnn
from evisum_core.search import Hypotheses, SearchSettings, beam_search, forced_log_probabilities
from evisum_core.tokenizer import Words
from evisum_core.windows import bucket, padded

SHORT_TEXT = 120  # tokens
ENCODER_BUCKET = 64
_SHORTEST_SEARCH, _SEARCH_BUCKET, _WIDEST_SEARCH = 256, 128, 1024

# Settings of transformers that change the search and are not implemented here, with their neutral values.
_NEUTRAL = {
    "do_sample": False,
    "repetition_penalty": 1.0,
    "encoder_no_repeat_ngram_size": 0,
    "num_beam_groups": 1,
    "bad_words_ids": None,
    "suppress_tokens": None,
    "begin_suppress_tokens": None,
    "sequence_bias": None,
    "exponential_decay_length_penalty": None,
}


@dataclass(frozen=True)
class Decoding[Model: nnx.Module]:
    """How a model writes. `encode` gives arrays [B, N, ...] in which zeros are harmless padding."""

    encode: Callable[[Model, Any], Any]  # (model, inputs) -> encoded
    start: Callable[[Model, Any, int, int], Any]  # (model, encoded, beams, max length) -> cache
    step: Callable[[Model, Any, Array, Array, Array], tuple[Array, Any]]  # the model, then as in `search.Step`
    trace: Callable[[Model, Any, Hypotheses], Any] | None = None  # the model, then as in `search.Trace`


class Request(NamedTuple):
    inputs: Any  # arrays for `Decoding.encode`, with a batch axis of 1
    length: int  # their N
    min_length: int = 0


class Written(NamedTuple):
    tokens: list[int]  # after the start token
    trace: Any = None  # arrays with a row for each token, if the model has a trace


Part = Request | Written  # A piece of a summary.


class Generator[Model: nnx.Module]:
    """Encodes each input at its own length, then decodes inputs of similar length together."""

    def __init__(
        self,
        blueprint: Blueprint[Model],
        decoding: Decoding[Model],
        settings: SearchSettings,
        words: Words | None = None,
    ) -> None:
        def search(weights: Weights, encoded: Any, min_lengths: Array) -> tuple[Hypotheses, Any]:
            model = blueprint(weights)
            cache = decoding.start(model, encoded, settings.beams, settings.max_length)
            trace = partial(decoding.trace, model) if decoding.trace else None
            step = partial(decoding.step, model)
            return beam_search(step, cache, min_lengths, settings, words, trace, shrinks=not _has_one_shape(encoded))

        def force(weights: Weights, encoded: Any, tokens: Array, steps: Array) -> Array:
            model = blueprint(weights)
            cache = decoding.start(model, encoded, 1, settings.max_length)
            return forced_log_probabilities(partial(decoding.step, model), cache, tokens, steps)

        self.settings, self.batch_size = settings, decoding_batch_size()
        self.memory: MutableMapping[bytes, Any] | None = None  # Encodings by input. Only for weights that are fixed.
        self._encode = jax.jit(lambda weights, inputs: decoding.encode(blueprint(weights), inputs))
        self._search, self._force = (jax.jit(f, compiler_options=frugal_options()) for f in (search, force))

    def __call__(self, weights: Weights, documents: Sequence[Sequence[Part]]) -> list[list[Written]]:
        """Each document's parts, with every request written."""
        requests = [part for parts in documents for part in parts if isinstance(part, Request)]

        def decode(indices: list[int], batch: Any, rows: int) -> list[Written]:
            min_lengths = padded([requests[index].min_length for index in indices], rows, fill=-1)
            best, trace = jax.device_get(self._search(weights, batch, min_lengths))
            return [
                Written(best.tokens[row, 1:end].tolist(), jax.tree.map(itemgetter((row, slice(end - 1))), trace))
                for row, end in enumerate(best.length[: len(indices)])
            ]

        written = iter(self._in_batches(weights, requests, decode))
        return [[next(written) if isinstance(part, Request) else part for part in parts] for parts in documents]

    def log_probabilities(
        self, weights: Weights, requests: Sequence[Request], summaries: Sequence[Sequence[int]]
    ) -> list[float]:
        """The mean over each summary's tokens, up to as many as the search can write."""
        prefix = [token for token in (self.settings.start, self.settings.forced_first) if token is not None]
        targets = [[*prefix, *summary][: self.settings.max_length] for summary in summaries]

        def decode(indices: list[int], batch: Any, rows: int) -> list[float]:
            chosen = [targets[index] for index in indices]
            tokens = np.stack([padded(x, self.settings.max_length) for x in chosen + [[]] * (rows - len(chosen))])
            found = np.asarray(self._force(weights, batch, tokens, max(map(len, chosen)) - 1))
            return [float(row[len(prefix) : len(target)].mean()) for row, target in zip(found, chosen, strict=False)]

        return self._in_batches(weights, requests, decode)

    def warm_up(self, weights: Weights, encoded: Any) -> None:
        """Readies the search for one short input, whose encoding has the dtypes and widths of `encoded`."""
        batch, rows = self._batch([encoded], 1)
        self._search(weights, batch, padded([], rows, fill=-1))

    def encode(self, weights: Weights, inputs: Any) -> Any:
        """`Decoding.encode`, on the host."""
        memory = {} if self.memory is None else self.memory
        key = b"".join(leaf.tobytes() for leaf in jax.tree.leaves(inputs))
        if key not in memory:
            memory[key] = jax.device_get(self._encode(weights, inputs))
        return memory[key]

    def part(self, inputs: Any, length: int, readable: list[int], quotable: bool = True) -> Part:
        """What to do with `inputs`, of which the model may read the tokens `readable`.

        A model fills its minimum length with invention. So a very short text lowers that minimum, and one that is no
        longer than the shortest summary is its own, if it is `quotable`.
        """
        tokens, usual = len(readable) + 2, self.settings.min_length
        if quotable and tokens <= usual:
            return Written(readable)
        return Request(inputs, length, usual * min(tokens, SHORT_TEXT) // SHORT_TEXT)

    def _in_batches[Decoded](
        self, weights: Weights, requests: Sequence[Request], decode: Callable[[list[int], Any, int], list[Decoded]]
    ) -> list[Decoded]:
        """`decode` takes the indices of some requests, their encodings as one padded batch, and its rows."""
        order = sorted(range(len(requests)), key=lambda index: requests[index].length)
        batches = [order[start : start + self.batch_size] for start in range(0, len(order), self.batch_size)]

        def encode(indices: list[int]) -> list[Any]:
            return [self.encode(weights, requests[index].inputs) for index in indices]

        decoded: dict[int, Decoded] = {}
        with ThreadPoolExecutor(1) as helper:  # Encoding the next batch fills the gaps between a search's small steps.
            upcoming = helper.submit(encode, order[: self.batch_size])
            for indices, following in progress(list(pairwise([*batches, []])), "Writing", "batch"):
                encoded, upcoming = upcoming.result(), helper.submit(encode, following)
                batch, rows = self._batch(encoded, requests[indices[-1]].length)
                release_freed_memory()
                decoded.update(zip(indices, decode(indices, batch, rows), strict=True))
        return [decoded[index] for index in range(len(requests))]

    def _batch(self, encoded: Sequence[Any], longest: int) -> tuple[Any, int]:
        """Encodings as one padded batch, and its rows."""
        if _has_one_shape(encoded):
            rows, length = self.batch_size, bucket(longest, _WIDEST_SEARCH, 2**30)
        else:
            rows = 1 << (len(encoded) - 1).bit_length()
            length = bucket(max(longest, _SHORTEST_SEARCH), _SEARCH_BUCKET, 2**30)
        return jax.tree.map(partial(_stacked, rows, length), *encoded), rows


def _has_one_shape(encoded: Any) -> bool:
    """cuDNN skips padding, so all searches can be one program, which rounds alike alone and in a batch."""
    return any(supports_cudnn(leaf.dtype) for leaf in jax.tree.leaves(encoded))


def _stacked(rows: int, length: int, *arrays: np.ndarray) -> np.ndarray:
    batch = np.zeros((rows, length, *arrays[0].shape[2:]), arrays[0].dtype)
    for row, array in enumerate(arrays):
        batch[row, : array.shape[1]] = array[0]
    return batch


def checkpoint_settings(model: str) -> SearchSettings:
    """The search that `generate` of transformers runs for this checkpoint."""
    stored = hub.read_json(hub.find_file(model, "generation_config.json") or hub.require_file(model, "config.json"))
    stored = {key: value for key, value in stored.items() if value is not None}
    if unsupported := [key for key, neutral in _NEUTRAL.items() if stored.get(key, neutral) != neutral]:
        raise InputError(f"{model} asks for {', '.join(unsupported)}, which this beam search does not implement")
    for key in ("decoder_start_token_id", "eos_token_id"):
        if not isinstance(stored.get(key), int):
            raise InputError(f"{model} must give one token as its {key}, not {stored.get(key)}")
    stored |= {f"{end}_length": stored[key] + 1 for end in ("min", "max") if (key := f"{end}_new_tokens") in stored}
    return SearchSettings(
        start=stored["decoder_start_token_id"],
        end=stored["eos_token_id"],
        beams=stored.get("num_beams", 1),
        min_length=stored.get("min_length", 0),
        max_length=stored.get("max_length", 21),
        length_penalty=float(stored.get("length_penalty", 1.0)),
        no_repeat_ngram=stored.get("no_repeat_ngram_size", 0),
        forced_first=stored.get("forced_bos_token_id"),
        force_end="forced_eos_token_id" in stored,
        early_stopping=stored.get("early_stopping", False),
    )
