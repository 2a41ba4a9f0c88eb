"""Our training steps, through the trainers' own update."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import jax
import numpy as np

import ease_jax.presets
import esca_jax.presets
from benchmarks.race import ROOT
from ease_jax.losses import smoothed_nll
from ease_jax.method import ease_method
from esca_jax.method import esca_method
from evisum_core.data.batches import Batch, source_lengths, stack, training_row, trimmed
from evisum_core.method import Noise, Term
from evisum_core.nn.bart import Bart
from evisum_core.nn.pretrained import read_weights
from evisum_core.nn.transformer import Architecture
from evisum_core.nn.weights import Blueprint, Weights
from evisum_core.runtime import data_mesh, keep_freed_memory, use_compilation_cache
from evisum_core.training.config import load_config
from evisum_core.training.optimizers import grouped_optimizer
from evisum_core.training.sharding import Placement
from evisum_core.training.step import Padding, Update
from evisum_core.windows import Framing, Layout

_TOKENS_PER_SENTENCE = 32
_CONTROL_TOKENS: Any = SimpleNamespace(bos=0, eos=2)


def _bart_loss(model: Bart, batch: Batch, noise: Noise | None) -> dict[str, Term]:
    rngs, source = noise.dropout if noise else None, batch.source.plain
    states = model.encoder(source.ids, source.mask, rngs)
    nll = smoothed_nll(model.logits(batch.previous, states, source.mask, rngs), batch.target, 0)
    return {"task_loss": Term(nll.sum(where=batch.target_mask), batch.target_mask.sum())}


def _example(source: list[int], target: list[int]) -> Any:
    tokens = source[1:-1]
    sentences = [tokens[start : start + _TOKENS_PER_SENTENCE] for start in range(0, len(tokens), _TOKENS_PER_SENTENCE)]
    return SimpleNamespace(sentence_tokens=sentences, target=target[1:-1], labels=np.arange(len(sentences)) < 3)


def training(
    examples: list[list[list[int]]], architectures: dict[str, Architecture], checkpoint: str, microbatch: int
) -> Callable[[], float]:
    """One update from all `examples`: of ESCA with an `encoder`, of EASE with an `extractor`, and else of BART."""
    keep_freed_memory()
    use_compilation_cache()
    presets = esca_jax.presets.PRESETS if "encoder" in architectures else ease_jax.presets.PRESETS
    settings = {"train.batch_size": len(examples), "train.microbatch_size": microbatch}
    config = load_config(presets, ROOT / "configs/cnndm.py", [], settings)
    blueprint: Blueprint[Any]
    if list(architectures) == ["abstractor"]:
        blueprint = Blueprint(lambda rngs: Bart(architectures["abstractor"], "bfloat16", rngs))
        loss_of_model: Any = _bart_loss
        framing = Framing.PLAIN
    else:
        method = (esca_method if "encoder" in architectures else ease_method)(config)
        blueprint = Blueprint(lambda rngs: method.build(config, architectures, "bfloat16", rngs))
        loss_of_model, framing = method.loss, method.framing

    def loss(weights: Weights, batch: Batch, noise: Noise | None) -> Any:
        return loss_of_model(blueprint(weights), batch, noise)

    weights = read_weights(checkpoint, "bart", blueprint.shapes) if checkpoint else blueprint.initial_weights(0)
    optimizer, placement = grouped_optimizer(config, weights), Placement(data_mesh())
    update = Update(loss, optimizer, config.train, placement, Padding(source_lengths, trimmed))
    state = update.first_state(placement.from_lead(weights))
    layout = Layout(framing, max(len(source) for source, _ in examples), config.data.max_sentences)
    longest = max(len(target) for _, target in examples)

    def step() -> float:
        nonlocal state
        batch = stack([training_row(_example(*example), _CONTROL_TOKENS, layout, longest) for example in examples])
        state, metrics = update(state, {}, batch, 1)
        return float(jax.block_until_ready((state, metrics))[1]["loss"])

    return step
