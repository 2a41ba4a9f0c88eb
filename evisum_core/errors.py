"""The one error that users are meant to see."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

from evisum_core.tables import printable


class InputError(ValueError):
    """A file, option or model cannot be used. The message names the cause."""


class Stopped(Exception):
    """A signal has ended the work, which is saved. The argument is its number."""


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0]


def report(error: Exception | str) -> None:
    print(f"error: {printable(str(error))}", file=sys.stderr)


def run_command(command: Callable[[], int]) -> int:
    """The command's exit status. Bad input and system errors take one line, with no traceback."""
    try:
        return command()
    except BrokenPipeError:  # The reader, such as `head`, has had enough. The flush at exit must not fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (InputError, OSError) as error:
        report(error)
        return 1
    except KeyboardInterrupt:
        return 130
    except Stopped as stop:
        return 128 + int(stop.args[0])


def require_new(path: Path) -> None:
    if path.exists():
        raise InputError(f"{path} exists, and is not overwritten")
