"""ESCA's networks and its loss. One encoder serves the extractor and the pointer-generator."""

from collections.abc import Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array
from ml_collections import ConfigDict

from esca_jax.extractor import Extraction, Extractor, stack_config
from esca_jax.pointer import Copyable, Mixture, PointerGenerator, smoothed_nll
from esca_jax.ranking import RankingLoss
from evisum_core.data.batches import Batch
from evisum_core.method import Noise, Term
from evisum_core.nn.bart import Bart, BartEncoder
from evisum_core.nn.bert import Bert
from evisum_core.nn.dropout import Draws, dropout
from evisum_core.nn.layers import normal_weights, sinusoids
from evisum_core.nn.pooling import POOLINGS, marker_states
from evisum_core.nn.transformer import Architecture, Decoder, Encoder
from evisum_core.windows import Source


class Encoded(NamedTuple):
    copyable: Copyable
    mask: Array  # [B, N] what the decoder's cross-attention sees


def _embedded(table: Array, tokens: Array, positions: Array, length: int) -> Array:
    width = table.shape[1]
    return table[tokens] * width**0.5 + sinusoids(length, width)[positions]


class ScratchEncoder(nnx.Module):
    """ESCA-Transformer's encoder. Its sizes are given under BERT's names."""

    def __init__(self, architecture: Architecture, rate: float, dtype: str, rngs: nnx.Rngs) -> None:
        names = "hidden_size", "num_hidden_layers", "num_attention_heads", "intermediate_size"
        width, layers, heads, hidden = (architecture[name] for name in names)
        self.tokens = normal_weights((architecture["vocab_size"], width), rngs)
        self.stack = Encoder(stack_config(width, layers, heads, hidden, rate), rngs)
        self.dtype = dtype

    def __call__(self, ids: Array, key_bias: Array, rngs: Draws | None) -> Array:
        x = _embedded(self.tokens[...], ids, jnp.arange(ids.shape[1]), ids.shape[1]).astype(self.dtype)
        return self.stack(dropout(x, self.stack.config.dropout, rngs), key_bias, rngs)


class Esca(nnx.Module):
    encoder: Bert | BartEncoder | ScratchEncoder

    def __init__(
        self, config: ConfigDict, architectures: Mapping[str, Architecture], dtype: str, rngs: nnx.Rngs
    ) -> None:
        model, architecture = config.model, architectures["encoder"]
        self.on_bart = model.family == "bart"
        if self.on_bart:
            bart = Bart(architecture, dtype, rngs)
            self.encoder = bart.encoder
        elif model.family == "bert":
            self.encoder = Bert(architecture, dtype, rngs)
        else:
            self.encoder = ScratchEncoder(architecture, model.decoder_dropout, dtype, rngs)
        vocabulary, width = self.encoder.tokens.shape
        self.pool = POOLINGS[model.pooling]
        self.extractor = Extractor(config, width, rngs)
        self.ranking_loss = RankingLoss(model.ranking_loss, typical=1.0)
        self.dtype = dtype
        self.max_sentences = config.data.max_sentences
        self.label_smoothing = model.label_smoothing
        self.abstractive = model.abstractive
        if not self.abstractive:
            return
        if self.on_bart:
            self.decoder_input, self.decoder = bart.decoder_input, bart.decoder
        else:
            self.target_tokens = normal_weights((vocabulary, width), rngs)
            self.decoder = Decoder(
                stack_config(width, model.decoder_layers, model.heads, model.hidden, model.decoder_dropout), rngs
            )
        self.pointer = PointerGenerator(width, vocabulary, model.continuation, rngs)
        if self.on_bart:
            self.pointer.trust_decoder()

    @property
    def token_table(self) -> Array:
        """The decoder's input and output embeddings, [V, D]."""
        return (self.encoder.tokens if self.on_bart else self.target_tokens)[...]

    def token_states(self, source: Source, rngs: Draws | None = None) -> Array:
        """Z, [B, N, D]."""
        # A BERT that reads plain text was not trained on alternating segments.
        segments = {"segments": source.segment} if isinstance(self.encoder, Bert) and self.pool is marker_states else {}
        return self.encoder(source.ids, source.mask, rngs, **segments)

    def extract(self, source: Source, rngs: Draws | None = None) -> tuple[Array, Extraction]:
        """The token states, and what the extractor makes of them."""
        states = self.token_states(source, rngs)
        return states, self.extractor(self.pool(states, source), source.sentence_mask, rngs)

    def encoded(self, source: Source, states: Array, extraction: Extraction) -> Encoded:
        """Hands each token its sentence's vector and centrality."""
        sentence = source.sentence.clip(min=0)
        copyable = Copyable(
            ids=source.ids,
            mask=source.sentence >= 0,
            sentence=sentence,
            states=states,
            keys=self.pointer.key(states),
            sentence_vectors=jnp.take_along_axis(extraction.sentence_vectors, sentence[..., None], axis=1),
            centrality=jnp.take_along_axis(extraction.centrality, sentence, axis=1),
        )
        return Encoded(copyable, source.mask)

    def embed(self, tokens: Array, positions: Array, length: int, rngs: Draws | None = None) -> Array:
        """The decoder's input, for `positions` below `length`."""
        if self.on_bart:
            return self.decoder_input(self.token_table[tokens], positions, rngs)
        x = _embedded(self.token_table, tokens, positions, length).astype(self.dtype)
        return dropout(x, self.decoder.config.dropout, rngs)

    def recent(self, history: Array, positions: Array) -> Array:
        """The tokens of `history` [..., T] that the pointer may continue at `positions`, the latest first."""
        places = positions[..., None] - jnp.arange(self.pointer.continuation)
        return jnp.where(places >= 0, history[..., places], -1)

    def mixture(self, previous: Array, encoded: Encoded, rngs: Draws | None = None) -> Mixture:
        """Teacher forcing from the previous tokens [B, T]."""
        positions = jnp.arange(previous.shape[1])
        x = self.embed(previous, positions, len(positions), rngs)
        s = self.decoder(x, encoded.copyable.states, encoded.mask, rngs)
        return self.pointer(s, self.recent(previous, positions), encoded.copyable, self.token_table)


def loss(model: Esca, batch: Batch, noise: Noise | None) -> dict[str, Term]:
    """L = L_abs per target token + L_ext per document."""
    rngs, source = noise.dropout if noise else None, batch.source.marked
    states, extraction = model.extract(source, rngs)
    terms = {"extractor_loss": model.ranking_loss(extraction.centrality, batch.labels, source.sentence_mask)}
    if not model.abstractive:
        return terms
    encoded = model.encoded(source, states, extraction)
    mixture = model.mixture(batch.previous, encoded, rngs)

    def per_token(values: Array, weight: float) -> Term:
        return Term(jnp.where(batch.target_mask, values, 0).sum(), batch.target_mask.sum(), weight)

    return terms | {
        "abstractor_loss": per_token(smoothed_nll(mixture, encoded.copyable, batch.target, model.label_smoothing), 1.0),
        "p_gen": per_token(jax.nn.sigmoid(mixture.gen_logit), 0.0),
        "p_sen": per_token(mixture.p_sen, 0.0),
    }
