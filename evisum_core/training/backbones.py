"""What a run takes from pretrained checkpoints: vocabularies, architectures and initial weights."""

from collections.abc import Mapping
from typing import Any

from ml_collections import ConfigDict

from evisum_core import hosts
from evisum_core.errors import InputError
from evisum_core.method import Method
from evisum_core.nn.bert import first_position
from evisum_core.nn.layers import INIT_STD
from evisum_core.nn.pretrained import random_architecture, read_architecture, read_weights
from evisum_core.nn.transformer import Architecture
from evisum_core.nn.weights import Weights
from evisum_core.pipeline import Pipeline
from evisum_core.tokenizer import Tokenizer
from evisum_core.views import retokenized_length


class Backbones:
    """The small files of a config's checkpoints, which the lead reads for all processes."""

    def __init__(self, method: Method[Any], config: ConfigDict) -> None:
        self._method, self._config = method, config
        self._longest = max(config.data.max_source_tokens, config.data.max_target_tokens, config.decode.max_length)
        self._pretrained, definitions = hosts.on_lead(self._read)
        self.tokenizer, self._own = (Tokenizer(text) if text else None for text in definitions)

    def _read(self) -> tuple[dict[str, Architecture], list[str]]:
        backbones, config = self._method.backbones, self._config
        checkpoints = {part: config.model[part] for part in backbones if config.model[part]}
        architectures = {part: read_architecture(name, *backbones[part]) for part, name in checkpoints.items()}
        tokenizer, own = tokenizers_of(checkpoints)
        positions = dict.fromkeys(backbones, self._longest)
        if own:
            positions[next(iter(checkpoints))] = retokenized_length(config.data.max_source_tokens)
        return (
            {part: with_positions(name, architectures[part], positions[part]) for part, name in checkpoints.items()},
            [found.definition if found else "" for found in (tokenizer, own)],
        )

    def pipeline(self, learned: Tokenizer | None = None) -> Pipeline[Any]:
        """Until a vocabulary is `learned`, a model without a checkpoint has the largest that it may get."""
        sizes, tokenizer = self._config.model.random, self.tokenizer or learned
        vocabulary = tokenizer.size if tokenizer else sizes.vocabulary
        architectures = {
            part: self._pretrained.get(part) or random_architecture(family, vocabulary, self._longest, sizes)
            for part, (family, *_) in self._method.backbones.items()
        }
        tokenizer, precision = tokenizer or Tokenizer.learned([], 0), self._config.train.precision
        return Pipeline(self._method, self._config, architectures, tokenizer, precision, self._own)


def tokenizers_of(checkpoints: Mapping[str, str]) -> tuple[Tokenizer | None, Tokenizer | None]:
    """The run's tokenizer, which is the last checkpoint's, and the first one's where its vocabulary differs."""
    found = [Tokenizer.pretrained(checkpoint) for checkpoint in checkpoints.values()]
    if not found:
        return None, None
    return found[-1], found[0] if found[0].vocabulary() != found[-1].vocabulary() else None


def with_positions(checkpoint: str, architecture: dict[str, Any], positions: int) -> dict[str, Any]:
    """The checkpoint's architecture. BERT and RoBERTa gain the positions that they lack."""
    limit = architecture["max_position_embeddings"]
    if positions > limit and architecture["model_type"] == "bart":
        raise InputError(f"{checkpoint} has {limit} positions, and the config asks for {positions} tokens")
    return architecture | {"max_position_embeddings": max(first_position(architecture) + positions, limit)}


def initial_weights(pipeline: Pipeline[Any], config: ConfigDict) -> Weights:
    pretrained: Weights = {}
    shapes, random_matrices = pipeline.blueprint.shapes, []
    for part, backbone in pipeline.method.backbones.items():
        family = pipeline.architectures[part]["model_type"]
        ours = {
            there + name.removeprefix(here): name
            for here, there in backbone[family].items()
            for name in shapes
            if name.startswith(here)
        }
        if checkpoint := config.model[part]:
            stored = read_weights(checkpoint, family, {theirs: shapes[name] for theirs, name in ours.items()})
            pretrained |= {ours[theirs]: value for theirs, value in stored.items()}
        else:
            random_matrices += [name for name in ours.values() if len(shapes[name].shape) > 1]
    weights = pipeline.blueprint.initial_weights(config.train.seed, pretrained)
    weights |= {name: weights[name] * (config.model.random.std / INIT_STD) for name in random_matrices}
    return weights | pipeline.method.copied_weights(weights, pipeline.tokenizer)
