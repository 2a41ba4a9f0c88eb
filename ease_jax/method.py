"""EASE as the core sees it."""

from functools import partial

from jax import Array
from ml_collections import ConfigDict

from ease_jax.masking import Gated, excerpt
from ease_jax.model import Ease, evidence_rule, has_markers, loss
from evisum_core.errors import InputError
from evisum_core.generation import Decoding
from evisum_core.method import Backbone, Method
from evisum_core.nn.transformer import DecoderCache
from evisum_core.nn.weights import Weights
from evisum_core.scores import BlockScores, SentenceScores, Thresholds
from evisum_core.tokenizer import Tokenizer
from evisum_core.windows import Framing

_EXTRACTOR: Backbone = {"bart": {"extractor/": "encoder/"}, "bert": {"extractor/": ""}, "roberta": {"extractor/": ""}}
_ABSTRACTOR: Backbone = {"bart": {"abstractor/": ""}}


def score(model: Ease, logits: Array, mask: Array, thresholds: Thresholds) -> BlockScores:
    return BlockScores(SentenceScores(logits))


def encode(model: Ease, gated: Gated) -> tuple[Array, Array]:
    """The abstractor's states, and which of them its decoder may see."""
    states, bias = model.encode(gated)
    return states, bias if bias.dtype == bool else bias == 0


def start(model: Ease, encoded: tuple[Array, Array], beams: int, length: int) -> DecoderCache:
    return model.abstractor.start(encoded, beams, length)


def step(
    model: Ease, cache: DecoderCache, tokens: Array, position: Array, ancestry: Array
) -> tuple[Array, DecoderCache]:
    return model.abstractor.step(cache, tokens, position, ancestry)


def mask_token_embedding(weights: Weights, tokenizer: Tokenizer) -> Weights:
    """x_mask starts as BART's <mask>. Fine-tuned checkpoints may have lost that row, and then it starts at random."""
    table, token = weights["abstractor/encoder/tokens"], tokenizer.mask
    known = "mask_embedding" in weights and token is not None and token < len(table)
    return {"mask_embedding": table[token]} if known else {}


def ease_method(config: ConfigDict) -> Method[Ease]:
    model = config.model
    if not 0 < model.prior < 1:
        raise InputError(f"model.prior must lie strictly between 0 and 1, not {model.prior}")
    if not model.temperature or not model.final_temperature:
        raise InputError("model.temperature and model.final_temperature must be above 0")
    if model.shared_encoder and model.extractor not in ("", model.abstractor):
        raise InputError(f"a shared encoder is the abstractor's, and cannot read model.extractor={model.extractor}")
    keeps_slots = model.masking == "embedding"
    if keeps_slots and not config.decode.keep_positions:
        raise InputError("decode.keep_positions=False closes gaps, and embedding masking leaves none")
    return Method(
        framing=Framing.MARKED if has_markers(config) else Framing.PLAIN,
        backbones=({} if model.shared_encoder else {"extractor": _EXTRACTOR}) | {"abstractor": _ABSTRACTOR},
        build=Ease,
        loss=loss,
        encode=Ease.keep_logits,
        score=score,
        evidence=evidence_rule(config),
        decoding=Decoding(encode, start, step),
        reads_only_evidence=True,
        decoder_inputs=partial(excerpt, keeps_slots=keeps_slots, keeps_positions=config.decode.keep_positions),
        copied_weights=mask_token_embedding,
    )
