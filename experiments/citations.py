"""Citations and support scores against human labels. A document's sentences are its summary's evidence.

python -m experiments.citations --attribution far.jsonl --faithfulness qags_cnndm.jsonl qags_xsum.jsonl
"""

import argparse
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from scipy.stats import mannwhitneyu

from evisum.citations.claims import Entailment, claims_of
from evisum.citations.entailment import EntailmentModel
from evisum.options import ENTAILMENT_MODEL
from evisum.result import Claim
from evisum_core.data.rows import parse_object, parsed_lines
from evisum_core.errors import run_command
from evisum_core.runtime import chosen_precision, use_compilation_cache
from evisum_core.text import Span, sentence_spans, sentence_texts
from experiments.tables import print_table

Labelled = tuple[Claim, dict[str, Any], list[Span]]  # A claim, its labels, and its document's sentences.


def labelled_claims(path: Path, half: str, entailment: Entailment | None) -> Iterator[Labelled]:
    """Rows are counted from 0."""
    for row in list(parsed_lines(path, lambda line, _: parse_object(line)))[half == "odd" :: 2]:
        spans, labels = sentence_spans(row["document"]), row["summary_sentences"]
        evidence = dict(enumerate(sentence_texts(row["document"], spans)))
        claims = claims_of([label["text"] for label in labels], evidence, entailment)
        yield from ((claim, label, spans) for claim, label in zip(claims, labels, strict=True))


def first_is_right(claim: Claim, labels: dict[str, Any], spans: Sequence[Span]) -> bool:
    """The labels come from another sentence splitter, so two sentences match if they share most of the shorter."""
    labelled = [Span(s["start"], s["start"] + len(s["text"])) for group in labels["support_groups"] for s in group]
    pairs = [(spans[index], theirs) for index in claim.cites[:1] for theirs in labelled]
    return any(min(a.end, b.end) - max(a.start, b.start) > min(a.end - a.start, b.end - b.start) / 2 for a, b in pairs)


def area_under_curve(claims: Sequence[Labelled]) -> float:
    """The chance that a claim which most judges accept has more support than one which they do not."""
    accepted, rejected = (
        [claim.support for claim, labels, _ in claims if (fmean(labels["supported_votes"]) > 0.5) == verdict]
        for verdict in (True, False)
    )
    return float(mannwhitneyu(accepted, rejected).statistic / (len(accepted) * len(rejected)))


def _rows(arguments: argparse.Namespace) -> Iterator[dict[str, str]]:
    def row(path: Path, count: int, measure: str, value: float) -> dict[str, str]:
        return {"Data": path.name, "Claims": str(count), "Measure": measure, "Value": f"{value:.3f}"}

    entailment = EntailmentModel(ENTAILMENT_MODEL, chosen_precision(None)) if arguments.entailment else None
    for path in arguments.attribution:
        claims = [found for found in labelled_claims(path, arguments.half, entailment) if found[1]["support_groups"]]
        yield row(path, len(claims), "First citation right", fmean(first_is_right(*found) for found in claims))
        yield row(path, len(claims), "Citations", fmean(len(claim.cites) for claim, *_ in claims))
    for path in arguments.faithfulness:
        claims = list(labelled_claims(path, arguments.half, entailment))
        yield row(path, len(claims), "AUC of support", area_under_curve(claims))


def _run(arguments: argparse.Namespace) -> int:
    use_compilation_cache()
    print_table(_rows(arguments))
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = partial(parser.add_argument, type=Path, nargs="+", default=[], metavar="FILE")
    add("--attribution", help='rows of "document" and "summary_sentences", each a "text" with "support_groups"')
    add("--faithfulness", help='the same with "supported_votes"')
    parser.add_argument("--half", choices=["even", "odd"], default="even", help="the odd rows served for tuning")
    parser.add_argument("--entailment", action="store_true", help=f"with {ENTAILMENT_MODEL}")
    return run_command(partial(_run, parser.parse_args(argv)))


if __name__ == "__main__":
    sys.exit(main())
