"""The `evisum` command."""

import argparse
import gc
import io
import sys
from collections.abc import Sequence

from evisum import summarize_command
from evisum.evaluation import command as evaluate_command
from evisum.explorer import command as explore_command
from evisum.study import command as study_command
from evisum_core.errors import run_command
from evisum_core.training.config_files import parse_overrides

_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="evisum", description="Summaries that show their evidence.")
    add = parser.add_subparsers(dest="command", required=True).add_parser
    summarize_command.add_arguments(add("summarize", help="summarize documents from their evidence"))
    explore_command.add_arguments(add("explore", help="see and steer a summary in a local page"))
    evaluate_command.add_arguments(add("evaluate", help="score models or predictions beside baselines"))
    study_command.add_arguments(add("study", help="write sheets for human raters, and score them"))
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    arguments, unknown = parser.parse_known_args(argv)
    # A setting needs its "=" here, or the optional DATA would take its value.
    if rejected := [word for word in unknown if "overrides" not in arguments or "=" not in word]:
        parser.error(f"unrecognized arguments: {' '.join(rejected)}")
    if unknown:
        arguments.overrides = parse_overrides(parser, unknown)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    return run_command(lambda: arguments.run(arguments))


def process() -> None:
    """The command as a process of its own, which seldom searches JAX's many objects for garbage."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    status = main()
    gc.freeze()
    sys.exit(status)
