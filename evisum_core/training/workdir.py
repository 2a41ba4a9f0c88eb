"""A run's folder: its files and its manifest."""

import importlib.metadata
import json
import platform
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from evisum_core import hub
from evisum_core.buckets import located
from evisum_core.errors import InputError
from evisum_core.nn.transformer import Architecture

FORMAT_VERSION = 1
MANIFEST, TOKENIZER, CHECKPOINTS, METRICS = "evisum.json", "tokenizer.json", "checkpoints", "metrics.jsonl"
EXTRACTOR_TOKENIZER, TENSORBOARD, LOCK = "extractor_tokenizer.json", "tensorboard", ".lock"
OWN_FILES = MANIFEST, TOKENIZER, EXTRACTOR_TOKENIZER, CHECKPOINTS, METRICS, TENSORBOARD
SEAL = "_CHECKPOINT_METADATA"  # Orbax puts one in each checkpoint. In a bucket, it says that the rest has arrived.
DAMAGED = ".damaged"

_CHECKPOINT = re.compile(rf"{CHECKPOINTS}/\d+({re.escape(DAMAGED)})?/")
_LIBRARIES = "evisum", "jax", "flax", "optax", "orbax-checkpoint", "numpy", "tokenizers"


@dataclass(frozen=True)
class Manifest:
    """All but the tokenizer and the weights that is needed to build a workdir's model again."""

    model: str
    config: ConfigDict
    architectures: Mapping[str, Architecture]
    data: str  # A digest of the corpus.
    has_extractor_tokenizer: bool = False

    def to_json(self) -> str:
        installed = (found for name in _LIBRARIES for found in importlib.metadata.distributions(name=name))
        libraries = {"python": platform.python_version()} | {found.name: found.version for found in installed}
        fields = {"format_version": FORMAT_VERSION, **vars(self), "config": self.config.to_dict()}
        return json.dumps(fields | {"libraries": libraries}, indent=1) + "\n"


def read_manifest(workdir: Path) -> Manifest:
    if not (workdir / MANIFEST).is_file():
        cause = f"it has no {MANIFEST}" if workdir.is_dir() else "there is no such folder"
        raise InputError(f"{workdir} is not a workdir: {cause}")
    fields = hub.read_json(workdir / MANIFEST)
    if (version := fields.get("format_version")) != FORMAT_VERSION:
        raise InputError(f"{workdir} has format version {version}, and this evisum reads version {FORMAT_VERSION}")
    config, has_own = ConfigDict(fields["config"]), fields.get("has_extractor_tokenizer", False)
    return Manifest(fields["model"], config, fields["architectures"], fields["data"], has_own)


def local_workdir(place: str | PathLike[str]) -> Path:
    """A workdir to read. Of one in a bucket, what a model needs is downloaded."""

    def needed(names: Collection[str]) -> list[str]:
        if MANIFEST not in names:
            raise InputError(f"{place} is not a workdir: it has no {MANIFEST}")
        return [
            name for name in whole_files(names) if "/" not in name or re.match(rf"{CHECKPOINTS}/\d+/(?!optim)", name)
        ]

    return located(place, needed)


def require_own_files(names: Collection[str], place: str) -> None:
    if MANIFEST not in names and (present := [name for name in OWN_FILES if name in names]):
        raise InputError(f"{place} is not a workdir, and has its own {present[0]}. Choose a new --workdir")


def whole_files(names: Collection[str]) -> list[str]:
    """Those that are no part of an unfinished checkpoint."""

    def is_whole(name: str) -> bool:
        found = _CHECKPOINT.match(name)
        return found[0] + SEAL in names if found else not name.startswith(f"{CHECKPOINTS}/")

    return list(filter(is_whole, names))


def saved_steps(workdir: Path) -> list[int]:
    """In order. Orbax gives a checkpoint its plain number as a name only once it is whole."""
    return sorted(int(path.name) for path in (workdir / CHECKPOINTS).glob("*") if path.name.isdecimal())


def logged_rows(workdir: Path) -> list[dict[str, Any]]:
    """The rows of metrics.jsonl, without one that a crash cut short."""
    path = workdir / METRICS
    lines = path.read_bytes().splitlines(keepends=True) if path.exists() else []
    try:
        return [json.loads(line) for line in lines if line.endswith(b"\n")]
    except ValueError as error:
        raise InputError(f"{path} is damaged: remove its line that is not JSON ({error})") from error


def validation_losses(workdir: Path) -> dict[int, float]:
    return {row["step"]: row["validation/loss"] for row in logged_rows(workdir) if "validation/loss" in row}


def best_steps(workdir: Path) -> list[int]:
    """The checkpoint that validated best, if any did."""
    losses = validation_losses(workdir)
    return sorted((step for step in saved_steps(workdir) if step in losses), key=losses.__getitem__)[:1]
