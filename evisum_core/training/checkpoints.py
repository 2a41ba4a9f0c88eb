"""One Orbax checkpoint: writing it, and reading it intact. Its arrays are whole, and on the host."""

import shutil
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jax
import numpy as np

from evisum_core import hosts
from evisum_core.errors import InputError, first_line
from evisum_core.nn.pretrained import extended_positions
from evisum_core.nn.weights import Weights
from evisum_core.training.workdir import CHECKPOINTS, METRICS, TOKENIZER, best_steps, read_manifest, saved_steps

Parts = dict[str, Any]  # "weights" and "optimizer", or their shapes
_INDEX_BYTES = 2**20  # Room for what Orbax stores beside the arrays.


def checkpoint_path(workdir: Path, step: int) -> Path:
    return workdir / CHECKPOINTS / str(step)


@contextmanager
def _orbax(path: Path, action: str) -> Iterator[tuple[Any, Any]]:
    """A checkpointer for this process alone, and Orbax. Orbax's `v1.save` would wait for the others."""
    import orbax.checkpoint as ocp  # Slow to import, and the default model does without.

    alone = ocp.options.MultiprocessingOptions(primary_host=hosts.index(), active_processes={hosts.index()})
    handlers = {name: ocp.PyTreeCheckpointHandler(multiprocessing_options=alone) for name in ("weights", "optimizer")}
    handler = ocp.CompositeCheckpointHandler(
        composite_options=ocp.CompositeOptions(multiprocessing_options=alone), **handlers
    )
    try:
        with ocp.Checkpointer(handler, multiprocessing_options=alone) as checkpointer:
            yield checkpointer, ocp
    except Exception as error:  # Orbax reports damage with a plain Exception, among others.
        raise InputError(f"the checkpoint {path} cannot be {action}: {_cause(error)}") from error


def _cause(error: BaseException) -> str:
    """Without the source locations that TensorStore appends."""
    return first_line(error).partition(" [source locations")[0] if error.__cause__ is None else _cause(error.__cause__)


def _require_room(path: Path, parts: Parts) -> None:
    """When a write fails, Orbax's threads bury the cause in tracebacks. Some mounts report no size at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    disk, size = shutil.disk_usage(path.parent), _INDEX_BYTES + sum(leaf.nbytes for leaf in jax.tree.leaves(parts))
    if disk.total and disk.free < size:
        raise InputError(
            f"the checkpoint {path} cannot be written: the disk is full, with {disk.free / 1e6:,.0f} MB free of the "
            f"{size / 1e6:,.0f} MB needed. Make room, and the same command continues"
        )


def write(path: Path, parts: Parts, notes: Mapping[str, Any]) -> None:
    _require_room(path, parts)
    checksums = {name: _checksum(part) for name, part in parts.items()}
    with _orbax(path, "written") as (checkpointer, ocp):
        items = ocp.args.Composite(**{name: ocp.args.PyTreeSave(part) for name, part in parts.items()})
        checkpointer.save(path.resolve(), items, custom_metadata={"checksums": checksums, **notes})


def read(path: Path, shapes: Parts) -> tuple[Parts, dict[str, Any]]:
    """The named parts, and the notes. The workdir is not changed, and may be read-only or still training."""
    with _orbax(path, "read") as (checkpointer, ocp):
        on_host = jax.tree.map(lambda _: ocp.RestoreArgs(restore_type=np.ndarray), shapes)
        items = {name: ocp.args.PyTreeRestore(shapes[name], restore_args=on_host[name]) for name in shapes}
        parts = dict(checkpointer.restore(path.resolve(), ocp.args.Composite(**items)))
        notes = dict(checkpointer.metadata(path.resolve()).custom_metadata or {})
        for name, checksum in notes.get("checksums", {}).items():
            if name in parts and _checksum(parts[name]) != checksum:
                raise InputError(f"the checksum of its {name} is wrong")
    return parts, notes


def stored_shapes(path: Path) -> Parts:
    with _orbax(path, "read") as (checkpointer, _):
        return {name: part.tree for name, part in checkpointer.metadata(path.resolve()).item_metadata.items() if part}


def _checksum(tree: Any) -> int:
    return sum(zlib.crc32(np.ascontiguousarray(leaf).data) for leaf in jax.tree.leaves(tree))


def final_checkpoint(workdir: Path, step: int | None = None) -> Path:
    """That of `step`. By default it is the one that validated best under early stopping, and otherwise the latest."""
    stops_early = read_manifest(workdir).config.train.get("patience")
    if not (steps := saved_steps(workdir)):
        raise InputError(f"{workdir} has no checkpoint yet")
    if step is not None:
        if step not in steps:
            raise InputError(f"{workdir} has no checkpoint of step {step}; it has {', '.join(map(str, steps))}")
        return checkpoint_path(workdir, step)
    if stops_early and len(steps) > 1 and not (workdir / METRICS).exists():
        raise InputError(f"{workdir} has lost its {METRICS}, which tells the best of its checkpoints")
    return checkpoint_path(workdir, ((stops_early and best_steps(workdir)) or steps)[-1])


def final_weights(workdir: Path, shapes: Mapping[str, jax.ShapeDtypeStruct], step: int | None = None) -> Weights:
    return dict(jax.device_put(read(final_checkpoint(workdir, step), {"weights": dict(shapes)})[0]["weights"]))


def warm_weights(source: Path, workdir: Path, shapes: Mapping[str, jax.ShapeDtypeStruct]) -> Weights:
    """All the weights of the run in `source`, whose model is that of `workdir` or a part of it.

    It may have had a shorter window.
    """
    stored = stored_shapes(final_checkpoint(source))["weights"]
    ours, theirs = ([file.read_bytes() for file in sorted(run.glob(f"*{TOKENIZER}"))] for run in (workdir, source))
    if ours != theirs:
        raise InputError(f"train.warm_start: {source} has another tokenizer")
    weights = final_weights(source, stored)
    for name in weights:
        if name in shapes and name.endswith("/positions"):
            weights[name] = extended_positions(weights[name], shapes[name].shape[0])
        if name not in shapes or shapes[name].shape != weights[name].shape:
            raise InputError(f"train.warm_start: {source} has the weight {name}, which does not fit this model")
    return weights
