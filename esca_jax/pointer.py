"""The sentence-deployed pointer-generator (Eqs. 1 and 5 to 7), in log space.

Shapes: B documents, N source tokens, T decoder states (positions, or beams), D width, V vocabulary.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import Array

from evisum_core.nn.attention import HIDDEN, attention_logits, mask_bias
from evisum_core.nn.layers import Linear, widened
from evisum_core.nn.products import contract, project

_FIRST_GAIN = 3.0  # Two matching tokens then outweigh a window of others.


class Copyable(NamedTuple):
    """The source as the pointer sees it, token by token."""

    ids: Array  # [B, N]
    mask: Array  # [B, N] False on control tokens and padding
    sentence: Array  # [B, N] the token's sentence in the window
    states: Array  # [B, N, D] Z
    keys: Array  # [B, N, D]
    sentence_vectors: Array  # [B, N, D] h of the token's sentence
    centrality: Array  # [B, N] c of the token's sentence


class Mixture(NamedTuple):
    """Eq. 7 before it is summed."""

    log_vocab: Array  # [B, T, V] log P_vocab
    copy: Array  # [B, T, N] the deployed attention
    gen_logit: Array  # [B, T] the logit of p_gen
    p_sen: Array  # [B, T]


def deployed_attention(logits: Array, p_sen: Array, centrality: Array) -> Array:
    """Eq. 5: attention softmax(logits) [B, T, N], times 1 + p_sen [B, T] · c [B, N], and normalized again."""
    return jax.nn.softmax(logits + jnp.log1p(p_sen[..., None] * centrality[:, None]))


def continuations(recent: Array, ids: Array) -> Array:
    """[B, T, N, L]: whether source token n follows the summary's last 1, 2, ... L tokens.

    `recent` [B, T, L] holds those, the latest first, and -1 where there is none.
    """
    length = recent.shape[-1]
    before = jnp.pad(ids, [(0, 0), (length, 0)], constant_values=-2)[
        :, length - 1 + np.arange(ids.shape[1])[:, None] - np.arange(length)
    ]
    return jnp.cumprod(recent[:, :, None] == before[:, None], axis=-1)


class PointerGenerator(nnx.Module):
    def __init__(self, width: int, vocabulary: int, continuation: int, rngs: nnx.Rngs) -> None:
        """Beyond the paper, the pointer can favor tokens that continue the summary's last `continuation` tokens."""
        self.continuation = continuation
        if continuation:
            self.continuation_gain = Linear(width, continuation, rngs)
            self.continuation_gain.bias[...] += _FIRST_GAIN
        self.query = Linear(width, width, rngs)
        self.key = Linear(width, width, rngs)
        self.combine = Linear(2 * width, width, rngs)
        self.vocabulary_bias = nnx.Param(jnp.zeros(vocabulary, jnp.float32))
        self.sentence_gate = Linear(width, 1, rngs)
        self.generation_gate = Linear(2 * width, 1, rngs)

    def trust_decoder(self) -> None:
        """Starts P_vocab as a pretrained decoder's own distribution, and p_gen near 0.9."""
        width, both = self.combine.weight.shape
        self.combine.weight[...] = jnp.eye(width, both, dtype=jnp.float32)
        self.generation_gate.weight[...] *= 0
        self.generation_gate.bias[...] += 2

    def __call__(self, s: Array, recent: Array, source: Copyable, token_table: Array) -> Mixture:
        """From decoder states s [B, T, D] and their `recent` tokens. W_2 of Eq. 1 is the `token_table` [V, D]."""
        queries, keys = self.query(s)[:, None], source.keys.swapaxes(1, 2)[:, None]  # One head.
        logits = attention_logits(queries, keys)[:, 0] + mask_bias(source.mask)[:, None]
        if self.continuation:
            logits += (continuations(recent, source.ids) * self.continuation_gain(widened(s))[:, :, None]).sum(-1)
        alpha = jax.nn.softmax(logits).astype(s.dtype)
        both = jnp.concatenate([s, contract("btn,bnd->btd", alpha, source.states).astype(s.dtype)], axis=-1)
        selected_sentence = contract("btn,bnd->btd", alpha, source.sentence_vectors)  # E_sel
        p_sen = jax.nn.sigmoid(self.sentence_gate(selected_sentence)[..., 0])
        return Mixture(
            log_vocab=jax.nn.log_softmax(project(self.combine(both), token_table) + self.vocabulary_bias[...]),  # Eq. 1
            copy=deployed_attention(logits, p_sen, source.centrality),
            gen_logit=self.generation_gate(widened(both))[..., 0],  # Eq. 6
            p_sen=p_sen,
        )


def log_probabilities(mixture: Mixture, source: Copyable) -> Array:
    """Eq. 7 for every word, [B, T, V]."""
    scatter = jax.vmap(lambda zeros, ids, copy: zeros.at[:, ids].add(copy))
    return _mix(
        mixture.gen_logit, mixture.log_vocab, scatter(jnp.zeros_like(mixture.log_vocab), source.ids, mixture.copy)
    )


def copied_shares(mixture: Mixture, source: Copyable, log_p: Array) -> Array:
    """[B, T, N]: should source token n's word be written, the share of its probability `log_p` that came from n."""
    from_here = jax.nn.log_sigmoid(-mixture.gen_logit)[..., None] + jnp.log(mixture.copy)
    return jnp.exp(from_here - jnp.take_along_axis(log_p, source.ids[:, None], -1))


def smoothed_nll(mixture: Mixture, source: Copyable, target: Array, smoothing: float) -> Array:
    """The cross-entropy of Eq. 7 [B, T], with `smoothing` spread over the other V - 1 words.

    It builds no [B, T, V] copy distribution: only the source's words differ from p_gen · P_vocab.
    """
    copied = jnp.where(source.ids[:, None] == target[..., None], mixture.copy, 0).sum(-1, keepdims=True)
    gold = _mix(mixture.gen_logit, jnp.take_along_axis(mixture.log_vocab, target[..., None], -1), copied)[..., 0]
    if not smoothing:
        return -gold

    same = (source.ids[:, :, None] == source.ids[:, None]) & source.mask[:, None]  # [B, N, N]
    first_of_its_word = source.mask & ~jnp.tril(same, -1).any(-1)
    log_vocab = jnp.take_along_axis(mixture.log_vocab, source.ids[:, None], -1)  # [B, T, N]
    log_gen = jax.nn.log_sigmoid(mixture.gen_logit)
    mixed = _mix(mixture.gen_logit, log_vocab, contract("btm,bnm->btn", mixture.copy, same))
    gain = jnp.where(first_of_its_word[:, None], mixed - log_vocab - log_gen[..., None], 0)
    vocabulary = mixture.log_vocab.shape[-1]
    every_word = mixture.log_vocab.sum(-1) + vocabulary * log_gen + gain.sum(-1)
    return -(1 - smoothing) * gold - smoothing * (every_word - gold) / (vocabulary - 1)


def _mix(gen_logit: Array, log_vocab: Array, copied: Array) -> Array:
    """log(p_gen · P_vocab + (1 - p_gen) · copied). The log never sees a 0, or its gradient would be NaN."""
    present = copied > 1e-30
    log_copied = jnp.where(present, jnp.log(jnp.where(present, copied, 1)), HIDDEN)
    gate = gen_logit[..., None]
    return jnp.logaddexp(jax.nn.log_sigmoid(gate) + log_vocab, jax.nn.log_sigmoid(-gate) + log_copied)
