"""BART (Lewis et al., 2020)."""

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array

from evisum_core.nn.dropout import Draws, dropout
from evisum_core.nn.layers import LayerNorm, normal_weights
from evisum_core.nn.products import project
from evisum_core.nn.transformer import Architecture, Decoder, DecoderCache, Encoder, StackConfig

_POSITION_OFFSET = 2  # The position table starts with two unused rows.


def _stack_config(architecture: Architecture, side: str) -> StackConfig:
    return StackConfig(
        width=architecture["d_model"],
        layers=architecture[f"{side}_layers"],
        heads=architecture[f"{side}_attention_heads"],
        hidden=architecture[f"{side}_ffn_dim"],
        activation=architecture.get("activation_function", "gelu"),
        dropout=architecture.get("dropout", 0.1),
        attention_dropout=architecture.get("attention_dropout", 0.0),
        activation_dropout=architecture.get("activation_dropout", 0.0),
    )


class _Input(nnx.Module):
    """Turns token vectors into a stack's input."""

    def __init__(self, architecture: Architecture, dtype: str, rngs: nnx.Rngs) -> None:
        width = architecture["d_model"]
        self.positions = normal_weights((architecture["max_position_embeddings"] + _POSITION_OFFSET, width), rngs)
        self.norm = LayerNorm(width, 1e-5)
        self.scale = width**0.5 if architecture.get("scale_embedding") else 1.0
        self.dropout_rate = architecture.get("dropout", 0.1)
        self.dtype = dtype

    def __call__(self, vectors: Array, positions: Array, rngs: Draws | None, extra: Array | float = 0.0) -> Array:
        x = self.norm(vectors * self.scale + self.positions[...][positions + _POSITION_OFFSET] + extra)
        return dropout(x.astype(self.dtype), self.dropout_rate, rngs)


class BartEncoder(nnx.Module):
    """The encoder alone. It owns the token table, which the decoder and the output layer share."""

    def __init__(self, architecture: Architecture, dtype: str, rngs: nnx.Rngs) -> None:
        self.tokens = normal_weights((architecture["vocab_size"], architecture["d_model"]), rngs)
        self.input = _Input(architecture, dtype, rngs)
        self.stack = Encoder(_stack_config(architecture, "encoder"), rngs)

    def __call__(self, ids: Array, key_bias: Array, rngs: Draws | None = None, extra: Array | float = 0.0) -> Array:
        """[B, N] -> [B, N, width]. `extra` is added to the embeddings ahead of their LayerNorm."""
        return self.read(self.tokens[...][ids], key_bias, rngs, jnp.arange(ids.shape[1]), extra)

    def read(
        self, vectors: Array, key_bias: Array, rngs: Draws | None, positions: Array, extra: Array | float = 0.0
    ) -> Array:
        """The same from token vectors [B, N, width], at any positions."""
        return self.stack(self.input(vectors, positions, rngs, extra), key_bias, rngs)


class Bart(nnx.Module):
    def __init__(self, architecture: Architecture, dtype: str, rngs: nnx.Rngs) -> None:
        self.encoder = BartEncoder(architecture, dtype, rngs)
        self.decoder_input = _Input(architecture, dtype, rngs)
        self.decoder = Decoder(_stack_config(architecture, "decoder"), rngs)
        self.logit_bias = nnx.Param(jnp.zeros(architecture["vocab_size"], jnp.float32))

    def decoded(self, previous: Array, states: Array, key_bias: Array, rngs: Draws | None = None) -> Array:
        """Teacher forcing: the previous tokens [B, T] -> the decoder's states [B, T, width]."""
        x = self.decoder_input(self.encoder.tokens[...][previous], jnp.arange(previous.shape[1]), rngs)
        return self.decoder(x, states, key_bias, rngs)

    def logits(self, previous: Array, states: Array, key_bias: Array, rngs: Draws | None = None) -> Array:
        return self._output(self.decoded(previous, states, key_bias, rngs))

    def start(self, encoded: tuple[Array, Array], beams: int, length: int) -> DecoderCache:
        """From the encoder's states [B, N, width], and which of them may be seen [B, N]."""
        states, visible = encoded
        return self.decoder.start(states, visible, beams, length)

    def step(self, cache: DecoderCache, tokens: Array, position: Array, ancestry: Array) -> tuple[Array, DecoderCache]:
        """Each beam's last token [B, beams] -> log-probabilities of its next [B, beams, V]."""
        x = self.decoder_input(self.encoder.tokens[...][tokens], position, None)
        x, cache = self.decoder.step(x, cache, position, ancestry)
        return jax.nn.log_softmax(self._output(x)), cache

    def _output(self, x: Array) -> Array:
        # The bias is a constant of the checkpoint, which BART does not train.
        return project(x, self.encoder.tokens[...]) + jax.lax.stop_gradient(self.logit_bias[...])
