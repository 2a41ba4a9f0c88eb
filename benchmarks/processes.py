"""Whole commands, from their start to their exit."""

import os
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path


def command(words: list[str], cache: str, emptied: list[str], variant: str = "") -> Callable[[], None]:
    """The `emptied` folders of the `cache` are removed ahead of each run. `variant` is a last word."""
    environment = os.environ | {"EVISUM_CACHE": cache, "PYTHONDONTWRITEBYTECODE": ""}

    def run() -> None:
        for name in emptied:
            shutil.rmtree(Path(cache, name), ignore_errors=True)
        subprocess.run([*words, *filter(None, [variant])], env=environment, stdout=subprocess.DEVNULL, check=True)

    return run
