"""ESCA in the beam search, with a trace of where each token came from.

Shapes: B documents, K beams, T positions, N source tokens, S sentences.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from esca_jax.model import Encoded, Esca
from esca_jax.pointer import Copyable, copied_shares, log_probabilities
from evisum_core.generation import Decoding
from evisum_core.method import Reading
from evisum_core.nn.products import contract
from evisum_core.nn.transformer import DecoderCache
from evisum_core.search import Hypotheses


class TokenTrace(NamedTuple):
    p_gen: Array  # [B, T]
    p_sen: Array  # [B, T]
    copied: Array  # [B, T, S] the share of the token's probability that was copied from each sentence


class _Steps(NamedTuple):
    """What each beam's step read and found. Like the decoder's cache, it is never reordered."""

    token: Array  # [B, K, T]
    p_gen: Array
    p_sen: Array
    copied: Array  # [B, K, T, N]


class _Cache(NamedTuple):
    decoder: DecoderCache
    source: Copyable
    steps: _Steps


def encode(model: Esca, reading: Reading) -> Encoded:
    """The decoder reads the whole window. The scores that the user sees, thresholds included, are what steers it."""
    source = reading.source.marked
    states, extraction = model.extract(source)
    centrality = reading.scores * model.extractor.unit(source.sentence_mask)
    return model.encoded(source, states, extraction._replace(centrality=centrality))


def start(model: Esca, encoded: Encoded, beams: int, length: int) -> _Cache:
    documents, tokens = encoded.mask.shape
    zeros = jnp.zeros((documents, beams, length), jnp.float32)
    steps = _Steps(zeros.astype(jnp.int32), zeros, zeros, jnp.zeros((*zeros.shape, tokens), jnp.float32))
    decoder = model.decoder.start(encoded.copyable.states, encoded.mask, beams, length)
    return _Cache(decoder, encoded.copyable, steps)


def step(model: Esca, cache: _Cache, tokens: Array, position: Array, ancestry: Array) -> tuple[Array, _Cache]:
    x = model.embed(tokens, position, ancestry.shape[-1])
    s, decoder = model.decoder.step(x, cache.decoder, position, ancestry)
    history = jnp.take_along_axis(cache.steps.token, ancestry, axis=1).at[..., position].set(tokens)
    mixture = model.pointer(s, model.recent(history, position), cache.source, model.token_table)
    log_p = log_probabilities(mixture, cache.source)
    new = tokens, jax.nn.sigmoid(mixture.gen_logit), mixture.p_sen, copied_shares(mixture, cache.source, log_p)
    steps = _Steps(*(old.at[:, :, position].set(x.astype(old.dtype)) for old, x in zip(cache.steps, new, strict=True)))
    return log_p, _Cache(decoder, cache.source, steps)


def trace(model: Esca, cache: _Cache, best: Hypotheses) -> TokenTrace:
    """Row t is about the token that step t wrote."""
    documents, length = best.tokens.shape
    winning = jnp.arange(documents)[:, None], best.ancestry[:, :-1], jnp.arange(length - 1)
    steps, source = _Steps(*(field[winning] for field in cache.steps)), cache.source
    copied = jnp.where(source.ids[:, None] == best.tokens[:, 1:, None], steps.copied, 0)
    by_sentence = contract("btn,bns->bts", copied, jax.nn.one_hot(source.sentence, model.max_sentences))
    return TokenTrace(steps.p_gen, steps.p_sen, by_sentence)


DECODING = Decoding(encode, start, step, trace)
