"""Arguments that several commands share."""

import argparse
from collections.abc import Callable
from dataclasses import fields

from evisum.options import ENTAILMENT_MODEL, Options
from evisum_core.precisions import PRECISIONS


def add_summary_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--column", metavar="NAME", help="the field of a table that holds the documents")
    add("--model", metavar="WORKDIR", help="a trained model, in place of the default")
    add("--pin", type=indices, action="extend", default=[], metavar="I,J", help="sentences that must be evidence")
    add("--ban", type=indices, action="extend", default=[], metavar="I,J", help="sentences that must not be")
    add("--entailment", action="store_true", help=f"let {ENTAILMENT_MODEL} help to judge each claim's support")


def add_controls(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--budget", type=float, metavar="FRACTION", help="share of the sentences or tokens to keep")
    add("--sentences", type=int, metavar="K", help="number of sentences that are evidence")
    add("--max-words", type=int, metavar="N", help="the most words in the summary, which ends on a whole sentence")
    add("--extractive", action="store_true", help="the summary is the evidence, and nothing is generated")
    add("--novelty", type=float, metavar="T", help="from 0 to 1: ignore pairs of sentences that are less novel")
    add("--relevance", type=float, metavar="T", help="from 0 to 1: ignore sentences that are less relevant")
    add("--precision", choices=PRECISIONS, help="default: the fastest on this device; float32 with --model")


def options_of(arguments: argparse.Namespace) -> Options:
    return Options(**{field.name: getattr(arguments, field.name, field.default) for field in fields(Options)})  # type: ignore[arg-type]


def indices(text: str) -> list[int]:
    """From "0,4,7"."""
    return [int(index) for index in text.split(",")]


def at_least(minimum: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if int(text) < minimum:
            raise argparse.ArgumentTypeError(f"must be at least {minimum}, not {text}")
        return int(text)

    return whole_number
