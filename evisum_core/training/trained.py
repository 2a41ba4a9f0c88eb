"""A paper's model from its workdir."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from evisum_core.errors import InputError
from evisum_core.method import MethodOf
from evisum_core.nn.inference import inference_weights
from evisum_core.nn.weights import Weights
from evisum_core.pipeline import Pipeline
from evisum_core.tokenizer import Tokenizer
from evisum_core.training.checkpoints import final_weights
from evisum_core.training.config import completed, override_decoding
from evisum_core.training.presets import Presets, Settings
from evisum_core.training.workdir import EXTRACTOR_TOKENIZER, TOKENIZER, Manifest, read_manifest


def manifest_of(presets: Presets, workdir: Path) -> Manifest:
    """The manifest of one of this trainer's runs, with every setting that it has today."""
    manifest = read_manifest(workdir)
    if manifest.model != presets.name:
        raise InputError(f"{workdir} holds a model named {manifest.model!r}, where {presets.name!r} is needed")
    return replace(manifest, config=completed(presets, manifest.config))


def apply_decode_overrides(manifest: Manifest, overrides: Settings) -> Manifest:
    """Returns `manifest` with other values of `decode.*`, within the positions that its decoder has."""
    if not overrides:
        return manifest
    config, decoder = override_decoding(manifest.config, overrides), list(manifest.architectures.values())[-1]
    if decoder["model_type"] == "bart" and config.decode.max_length > (limit := decoder["max_position_embeddings"]):
        raise InputError(f"decode.max_length={config.decode.max_length} exceeds the {limit} positions of the decoder")
    return replace(manifest, config=config)


def load_trained(
    method_of: MethodOf, manifest: Manifest, workdir: Path, precision: str, step: int | None = None
) -> tuple[Pipeline[Any], Weights]:
    tokenizer = Tokenizer.from_file(workdir / TOKENIZER)
    own = Tokenizer.from_file(workdir / EXTRACTOR_TOKENIZER) if manifest.has_extractor_tokenizer else None
    pipeline = Pipeline(method_of(manifest.config), manifest.config, manifest.architectures, tokenizer, precision, own)
    return pipeline, inference_weights(final_weights(workdir, pipeline.blueprint.shapes, step), precision)
