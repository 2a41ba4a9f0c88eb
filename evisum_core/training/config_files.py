"""Reads config files and `--config.KEY=VALUE` arguments, without importing JAX."""

import argparse
import runpy
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from evisum_core.errors import InputError

_DIRECTORY_NAME = "configs"


def get_bundled_directory() -> Path:
    """Returns the directory of the shipped configs. A wheel has it inside this package, and a checkout beside it."""
    package = Path(__file__).parent.parent
    return (package if (package / _DIRECTORY_NAME).is_dir() else package.parent) / _DIRECTORY_NAME


def read_config_file(path: Path) -> Any:
    """Returns the file's `get_config()`. A missing `configs/NAME.py` is the shipped config of that name."""
    bundled = {Path(_DIRECTORY_NAME, file.name): file for file in sorted(get_bundled_directory().glob("*.py"))}
    if not path.is_file() and path not in bundled:
        raise InputError(f"the config file {path} does not exist; evisum ships {', '.join(map(str, bundled))}")
    get_config = runpy.run_path(str(path if path.is_file() else bundled[path])).get("get_config")
    if get_config is None:
        raise InputError(f"{path} defines no get_config()")
    return get_config()


def parse_overrides(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> dict[str, str]:
    overrides, words = {}, iter(arguments)
    for word in words:
        key, equals, value = word.removeprefix("--config.").partition("=")
        if not word.startswith("--config.") or not (equals or (value := next(words, ""))):
            parser.error(f"unrecognized argument {word}; a setting has the form --config.KEY=VALUE")
        overrides[key] = value
    return overrides
