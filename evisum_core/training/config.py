"""Builds a run's config: defaults, the trainer's preset, the data set's file, variants, then overrides."""

import argparse
import ast
import difflib
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from evisum_core.data.oracles import ORACLES
from evisum_core.data.raw import READERS
from evisum_core.errors import InputError
from evisum_core.nn.pooling import POOLINGS
from evisum_core.precisions import TRAINING_PRECISIONS
from evisum_core.training.config_files import parse_overrides, read_config_file
from evisum_core.training.presets import DEFAULTS, Presets, Settings

# Every other number must be at least 0.
_MINIMA = {
    **dict.fromkeys(["steps", "batch_size", "microbatch_size", "log_every", "checkpoint_every", "keep_checkpoints"], 1),
    **dict.fromkeys(["width", "heads", "hidden", "beams", "max_sentences", "block_sentences"], 1),
    "max_source_tokens": 8,
    "max_target_tokens": 3,
    "max_length": 3,
}
_SHARES = "dropout", "label_smoothing"
_CHOICES: Mapping[str, Collection[str]] = {
    "precision": TRAINING_PRECISIONS,
    "oracle": ORACLES,
    "reader": READERS,
    "pooling": POOLINGS,
    "algorithm": ("adamw", "adagrad"),
    "schedule": ("linear", "rsqrt", "constant"),
}


def flattened(nested: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in nested.items():
        if isinstance(value, Mapping | ConfigDict):
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def parse_command_line(
    presets: Presets, argv: Sequence[str] | None, has_memory: bool
) -> tuple[ConfigDict, str, int | None]:
    """The config, the workdir, and the N of `--memory`, which is 0 where that stands alone."""
    parser = argparse.ArgumentParser(
        description="Trains a model, or resumes its workdir.",
        epilog="--config.KEY=VALUE changes one setting; docs/configs.md lists them.",
        allow_abbrev=False,
    )
    variants = f"variants: {', '.join(presets.names) or 'none'}"
    parser.add_argument("--config", required=True, metavar="FILE[:VARIANT,...]", help=variants)
    parser.add_argument("--workdir", help=f"a folder or a gs:// URL; default: workdirs/{presets.name}-FILE-VARIANTS")
    parser.set_defaults(memory=None)
    if has_memory:
        what = "only print the memory that each device needs: of those at hand, or of N simulated ones"
        parser.add_argument("--memory", nargs="?", const=0, type=int, metavar="N", help=what)
    arguments, rest = parser.parse_known_args(argv)
    overrides = parse_overrides(parser, rest)
    file, suffix, names = arguments.config.rpartition(".py:")
    path = Path(f"{file}.py" if suffix else arguments.config)
    chosen = [name for name in names.split(",") if name] if suffix else []
    default_workdir = Path("workdirs", "-".join([presets.name, path.stem, *chosen]))
    return load_config(presets, path, chosen, overrides), arguments.workdir or str(default_workdir), arguments.memory


def load_config(
    presets: Presets, path: Path, variants: Sequence[str] = (), overrides: Settings | None = None
) -> ConfigDict:
    from_file = read_config_file(path)
    shared = {key: value for key, value in from_file.items() if key != "trainers"}
    trainers = from_file.get("trainers", {})
    known = [f"{presets.name}:{name}" for name in presets.variants]
    if unknown := [key for key in trainers if key.startswith(f"{presets.name}:") and key not in known]:
        raise InputError(f"{path} has settings for {unknown[0]!r}, which is no variant")
    layers = [shared, trainers.get(presets.name, {})]
    for name in presets.applied(variants):
        layers += [presets.variants[name], trainers.get(f"{presets.name}:{name}", {})]

    settings = {**DEFAULTS, **presets.main}
    for layer in (*layers, overrides or {}):
        settings |= {key: _typed(key, value, settings) for key, value in flattened(layer)}
    for key, value in settings.items():
        if value not in (allowed := {**_CHOICES, **presets.choices}.get(key.rpartition(".")[2], [value])):
            raise InputError(f"{key} must be {' or '.join(allowed)}, not {value!r}")
    return _config(_require_length_order(settings))


def completed(presets: Presets, stored: ConfigDict) -> ConfigDict:
    """A stored config, with the main preset's value for each setting that is newer than it."""
    return _config({**DEFAULTS, **presets.main, **dict(flattened(stored))})


def override_decoding(config: ConfigDict, overrides: Settings) -> ConfigDict:
    """Returns a trained model's `config` with other values of `decode.*`, which may be text from the command line."""
    if fixed := [key for key in overrides if not key.startswith("decode.")]:
        raise InputError(f"{fixed[0]} was fixed by training; only decode.* can be changed")
    settings = dict(flattened(config))
    return _config(_require_length_order(settings | {k: _typed(k, v, settings) for k, v in overrides.items()}))


def _require_length_order(settings: Settings) -> Settings:
    if (shortest := settings.get("decode.min_length", 0)) > (longest := settings.get("decode.max_length", 0)):
        raise InputError(f"decode.min_length={shortest} exceeds decode.max_length={longest}")
    return settings


def _config(settings: Settings) -> ConfigDict:
    nested: dict[str, Any] = {}
    for key, value in settings.items():
        *parents, leaf = key.split(".")
        section = nested
        for parent in parents:
            section = section.setdefault(parent, {})
        section[leaf] = value
    return ConfigDict(nested).lock()


def _typed(key: str, value: Any, settings: Settings) -> Any:
    """`value`, which may be text from the command line, as the type that `key` has."""
    if key not in settings:
        close = difflib.get_close_matches(key, settings, n=1)
        raise InputError(f"there is no setting {key}" + (f"; did you mean {close[0]}?" if close else ""))
    kind = type(settings[key])
    try:
        typed = ast.literal_eval(value.capitalize()) if isinstance(value, str) and kind is not str else value
    except (SyntaxError, ValueError):
        typed = None
    if kind is float and type(typed) is int:
        typed = float(typed)
    if type(typed) is not kind:
        raise InputError(f"{key} must be of type {kind.__name__}, not {value!r}")
    leaf = key.rpartition(".")[2]
    if isinstance(typed, int | float) and not typed >= (minimum := _MINIMA.get(leaf, 0)):
        raise InputError(f"{key} must be at least {minimum}, not {value}")
    if isinstance(typed, int | float) and typed >= (limit := 1 if leaf.endswith(_SHARES) and kind is float else 2**31):
        raise InputError(f"{key} must be below {limit}, not {value}")
    return typed
