"""What each precision costs in quality, and how often a summary that was written in a batch replays alone.

python -m experiments.precisions validation.jsonl FOLDER

FOLDER keeps each precision's results, so a second command need not repeat them. Empty it when the code changes.
"""

import argparse
import json
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from evisum.arguments import at_least
from evisum.documents import Document
from evisum.evaluation.corpus import Item, read_items
from evisum.evaluation.dataset import locate_dataset
from evisum.options import Options
from evisum.result import Result
from evisum.summarizer import Summarizer
from evisum_core.errors import run_command
from evisum_core.evaluation.statistics import intervals, weighted_sample
from evisum_core.files import digest, replace_file
from evisum_core.precisions import PRECISIONS
from evisum_core.rouge import rouge
from evisum_core.text import collapse_spaces
from experiments.tables import ROUGE_COLUMNS, print_table


def _replays(summarizer: Summarizer, result: Result) -> bool:
    parts = (" ".join(result.quotations[index] for index in part) for part in result.parts)
    return " ".join(summarizer(part, budget=1).summary for part in parts) == result.summary


def measured(summarizer: Summarizer, items: Sequence[Item], replayed: int) -> dict[str, list[Any]]:
    """The loss is that of the reference, given the evidence that this precision chose."""
    results = summarizer([item.document for item in items])
    choices = [summarizer.select(Document(item.id, item.document), Options()).choice for item in items]
    references = [collapse_spaces(item.reference) for item in items]
    return {
        "summaries": [result.summary for result in results],
        "losses": [-mean for mean in summarizer.model.log_probabilities(choices, references)],
        "replays": [_replays(summarizer, result) for result in results[:replayed]],
    }


def _rows(arguments: argparse.Namespace) -> Iterator[dict[str, str]]:
    items, first = read_items(locate_dataset(str(arguments.data), None))[: arguments.rows], None
    name = digest([[(item.document, item.reference) for item in items], arguments.replayed, str(arguments.model)])[:8]
    for precision in arguments.precisions:
        if not (path := arguments.folder / f"{precision}-{name}.json").exists():
            summarizer = Summarizer.load(arguments.model, precision)
            replace_file(path, json.dumps(measured(summarizer, items, arguments.replayed)))
        found = json.loads(path.read_text())
        scored = map(rouge, found["summaries"], (item.reference for item in items))
        scores = np.array([[score[kind] for kind in ROUGE_COLUMNS] for score in scored])
        base_scores, base = first = first or (scores, found)
        change = scores - base_scores
        bounds = intervals(change, weighted_sample([""] * len(items), None), seed=0)
        yield {
            "Precision": precision,
            "Loss": f"{np.mean(found['losses']):.4f} ({np.mean(found['losses']) / np.mean(base['losses']) - 1:+.2%})",
            **{
                title: f"{scores[:, n].mean():.2f} ({change[:, n].mean():+.2f} [{low:+.2f}, {high:+.2f}])"
                for n, (title, low, high) in enumerate(zip(ROUGE_COLUMNS.values(), *bounds, strict=True))
            },
            "Same summary": f"{np.mean(np.equal(found['summaries'], base['summaries'])):.0%}",
            "Replays": f"{sum(found['replays'])} of {len(found['replays'])}",
        }


def _run(arguments: argparse.Namespace) -> int:
    print_table(_rows(arguments))
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help='JSON Lines of {"document", "summary"}')
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=at_least(1), default=300, metavar="N", help="use the first N rows")
    parser.add_argument("--replayed", type=at_least(0), default=100, metavar="N", help="replay the first N of them")
    parser.add_argument("--precisions", nargs="+", choices=PRECISIONS, default=PRECISIONS, help="the first is the base")
    parser.add_argument("--model", type=Path, metavar="WORKDIR", help="a trained selector, in place of the default")
    return run_command(partial(_run, parser.parse_args(argv)))


if __name__ == "__main__":
    sys.exit(main())
