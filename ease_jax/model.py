"""EASE's two networks and their loss. Shapes are as in `gates`."""

import math
from collections.abc import Mapping

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array
from ml_collections import ConfigDict

from ease_jax.gates import by_token, framed_gates, hard_budget, log_gates, logistic_noise
from ease_jax.losses import kl_to_prior, lasso, oracle_cross_entropy, smoothed_nll
from ease_jax.masking import Gated, encode_gated
from evisum_core.data.batches import Batch
from evisum_core.method import Noise, Term
from evisum_core.nn.attention import mask_bias
from evisum_core.nn.bart import Bart, BartEncoder
from evisum_core.nn.bert import Bert
from evisum_core.nn.dropout import Draws
from evisum_core.nn.layers import Linear, normal_weights, widened
from evisum_core.nn.pooling import POOLINGS
from evisum_core.nn.transformer import Architecture
from evisum_core.selection import EvidenceRule
from evisum_core.windows import Source


def evidence_rule(config: ConfigDict) -> EvidenceRule:
    """The top fraction π of the tokens, or of the sentences and at least three."""
    of_tokens = config.model.level == "token"
    return EvidenceRule(config.model.prior, minimum=1 if of_tokens else 3, repeat_limit=1, of_tokens=of_tokens)


def has_markers(config: ConfigDict) -> bool:
    return bool(config.model.level == "sentence" and config.model.pooling == "marker")


class Ease(nnx.Module):
    def __init__(
        self, config: ConfigDict, architectures: Mapping[str, Architecture], dtype: str, rngs: nnx.Rngs
    ) -> None:
        model = config.model
        self.shared_encoder = model.shared_encoder
        if not self.shared_encoder:
            network = BartEncoder if architectures["extractor"]["model_type"] == "bart" else Bert
            self.extractor = network(architectures["extractor"], dtype, rngs)
        self.abstractor = Bart(architectures["abstractor"], dtype, rngs)
        width = self.extractor_encoder.tokens.shape[1]
        self.has_markers = has_markers(config)
        if self.has_markers:
            self.segments = normal_weights((2, width), rngs)
        # Every p starts at π, so that no random ranking has to be unlearned.
        self.head = Linear(width, 1, rngs)
        self.head.weight[...] *= 0
        self.head.bias[...] += math.log(model.prior / (1 - model.prior))
        self.masks_embeddings = model.masking == "embedding"
        if self.masks_embeddings:
            self.mask_embedding = normal_weights(self.abstractor.encoder.tokens.shape[1:], rngs)
        self.rule = evidence_rule(config)
        self.pooling = model.pooling
        self.beta, self.lasso, self.supervision = model.beta, model.lasso, model.supervision
        self.lasso_on, self.normalization = model.lasso_on, model.normalization
        self.first_temperature, self.final_temperature = model.temperature, model.final_temperature
        self.label_smoothing = model.label_smoothing

    @property
    def extractor_encoder(self) -> BartEncoder | Bert:
        """A shared encoder shares its weights and not its states, which would leak: it runs twice."""
        return self.abstractor.encoder if self.shared_encoder else self.extractor

    def keep_logits(self, marked: Source, rngs: Draws | None = None) -> Array:
        """One for each sentence or token of the extractor's input."""
        extra = self.segments[...][marked.segment] if self.has_markers else 0.0
        states = self.extractor_encoder(marked.ids, marked.mask, rngs, extra=extra)
        return self.head(widened(states if self.rule.of_tokens else POOLINGS[self.pooling](states, marked)))[..., 0]

    def temperature(self, progress: Array) -> Array:
        return self.first_temperature * (self.final_temperature / self.first_temperature) ** progress

    def encode(self, gated: Gated, rngs: Draws | None = None) -> tuple[Array, Array]:
        x_mask = self.mask_embedding[...] if self.masks_embeddings else None
        return encode_gated(self.abstractor.encoder, x_mask, gated, rngs)

    def summary_logits(self, batch: Batch, log_m: Array, rngs: Draws | None = None) -> Array:
        """q(y | m ⊙ x) as logits [B, T, V], from the units' gates [B, U]."""
        source = batch.source.plain
        log_m = framed_gates(log_m if self.rule.of_tokens else by_token(log_m, source), source)
        states, bias = self.encode(Gated(source.ids, jnp.arange(source.ids.shape[1]), log_m, source.mask), rngs)
        return self.abstractor.logits(batch.previous, states, bias, rngs)


def loss(model: Ease, batch: Batch, noise: Noise | None) -> dict[str, Term]:
    """Eq. 4, (Σ NLL + β Σ KL) / target tokens, and the lasso and the oracle's term in the same way.

    Without noise the mask is the hard one, since soft gates leak.
    """
    rngs, (marked, plain, places) = noise.dropout if noise else None, batch.source
    logits, mask, labels = model.keep_logits(marked, rngs), plain.sentence_mask, batch.labels
    if model.rule.of_tokens:
        logits, mask, labels = jnp.take_along_axis(logits, places, 1), plain.sentence >= 0, by_token(labels, plain)
    p, best = jax.nn.sigmoid(logits), hard_budget(logits, mask, model.rule)
    if noise:
        log_m = log_gates(logits, logistic_noise(noise.example_keys, mask.shape[1]), model.temperature(noise.progress))
    else:
        log_m = mask_bias(best)
    nll = smoothed_nll(model.summary_logits(batch, log_m, rngs), batch.target, model.label_smoothing)

    divisor = (batch.target_mask if model.normalization == "sum" else mask).sum()
    terms = {
        "task_loss": Term(nll.sum(where=batch.target_mask), batch.target_mask.sum()),
        "sparsity_loss": Term(kl_to_prior(logits, model.rule.budget).sum(where=mask), divisor, model.beta),
    }
    if model.lasso:
        terms["lasso_loss"] = Term(lasso(jnp.exp(log_m), p, mask, model.lasso_on).sum(), divisor, model.lasso)
    if model.supervision:
        terms["oracle_loss"] = Term(oracle_cross_entropy(logits, labels).sum(where=mask), divisor, model.supervision)
    return terms | _diagnostics(jax.lax.stop_gradient(logits), best, mask, labels & mask)


def _diagnostics(logits: Array, best: Array, mask: Array, labels: Array) -> dict[str, Term]:
    """Inference uses the ranking alone, so a spread near 0 or a recall near π means that nothing was learned."""
    documents, runs = mask.any(1).sum(), (jnp.diff(best.astype(int), prepend=0) > 0).sum(1)
    return {
        "keep_probability": Term(jax.nn.sigmoid(logits).sum(where=mask), mask.sum(), 0.0),
        "logit_spread": Term(logits.std(axis=1, where=mask).sum(), documents, 0.0),
        "oracle_recall": Term((best & labels).sum(), labels.sum(), 0.0),
        "span_length": Term((best.sum(1) / runs.clip(min=1)).sum(), documents, 0.0),
    }
