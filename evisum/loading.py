"""From a workdir to its model, by a fixed table of names."""

import hashlib
import inspect
import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from ml_collections import ConfigDict

import ease_jax.presets
import esca_jax.presets
import evisum
import evisum_core
from ease_jax.method import ease_method
from esca_jax.method import esca_method
from evisum import selector
from evisum.model import Model
from evisum.paper_model import PaperModel
from evisum.selector_model import DEFAULT_SELECTOR, SELECTOR_WEIGHTS, SelectorModel
from evisum_core import hub
from evisum_core.errors import InputError
from evisum_core.files import digest
from evisum_core.generation import checkpoint_settings
from evisum_core.method import MethodOf
from evisum_core.training.checkpoints import final_checkpoint
from evisum_core.training.config import completed
from evisum_core.training.presets import Presets
from evisum_core.training.trained import apply_decode_overrides
from evisum_core.training.workdir import MANIFEST, Manifest, local_workdir, read_manifest

PAPERS: list[tuple[Presets, MethodOf]] = [
    (esca_jax.presets.PRESETS, esca_method),
    (ease_jax.presets.PRESETS, ease_method),
]
_MODELS: dict[str, tuple[Presets, Callable[[Manifest, Path, str, int | None], Model]]] = {
    selector.PRESETS.name: (selector.PRESETS, SelectorModel),
    **{presets.name: (presets, partial(PaperModel, method_of)) for presets, method_of in PAPERS},
}
# The `decode.*` settings of a selector, whose defaults are those of its BART checkpoint.
_SELECTOR_DECODE_KEYS = "beams", "min_length", "max_length", "length_penalty", "length_offset", "no_repeat_ngram"


def workdir_of(name: str | os.PathLike[str] | None) -> Path:
    return DEFAULT_SELECTOR if name is None else local_workdir(name)


def model_manifest(workdir: Path) -> Manifest:
    manifest = read_manifest(workdir)
    if (name := manifest.model) not in _MODELS:
        raise InputError(f"{workdir} holds a model named {name!r}, not one of {', '.join(_MODELS)}")
    return replace(manifest, config=completed(_MODELS[name][0], manifest.config))


def load_model(
    workdir: Path, precision: str, step: int | None = None, decode_overrides: Mapping[str, str] = {}
) -> Model:
    """Loads the checkpoint of `step`, or the final one. `decode_overrides` has values of `decode.*` settings."""
    manifest = model_manifest(workdir)
    if decode_overrides and manifest.model == selector.PRESETS.name:
        search = checkpoint_settings(manifest.config.model.abstractor)
        decode = {key: getattr(search, key) for key in _SELECTOR_DECODE_KEYS}
        manifest = replace(manifest, config=ConfigDict(manifest.config.to_dict() | {"decode": decode}))
    return _MODELS[manifest.model][1](apply_decode_overrides(manifest, decode_overrides), workdir, precision, step)


def has_checkpoints(workdir: Path) -> bool:
    """False for a shipped selector, which is one file of weights."""
    return not (workdir / SELECTOR_WEIGHTS).exists()


def model_identity(model: Model, workdir: Path, precision: str, step: int | None = None) -> str:
    """By content, so that a model may move, and neither further training nor changed code passes for the same."""
    trained = (final_checkpoint(workdir, step) / "weights").rglob("*") if has_checkpoints(workdir) else []
    files = [workdir / MANIFEST, workdir / SELECTOR_WEIGHTS, *sorted(trained)]
    for source in (evisum.__file__, evisum_core.__file__, *(inspect.getfile(method) for _, method in PAPERS)):
        files += sorted(Path(source).parent.rglob("*.py"))
    identity: list[object] = [precision]
    for path in filter(Path.is_file, files):
        with path.open("rb") as file:
            identity.append(hashlib.file_digest(file, "sha256").hexdigest())
    return digest(identity + (hub.identity(model.abstractor.checkpoint) if isinstance(model, SelectorModel) else []))
