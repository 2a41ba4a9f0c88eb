"""Prints the word recall and precision of the text that is read from saved web pages.

python -m experiments.web_extraction validation.jsonl.gz

The file is JSON Lines, optionally gzipped, with the fields `id`, `html` and `expected_text`.
"""

import argparse
import gzip
import json
import sys
from collections import Counter
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from evisum.readers.web import read_html
from evisum_core.errors import run_command
from evisum_core.text import plain_words


class PageScore(NamedTuple):
    id: str
    recall: float
    precision: float


def score_pages(path: Path) -> list[PageScore]:
    """Compares each page in `path` with its expected text, as multisets of lower-case words."""
    scores = []
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        for row in map(json.loads, file):
            actual = Counter(plain_words(read_html(row["html"], row["id"]).text))
            expected = Counter(plain_words(row["expected_text"]))
            overlap = (actual & expected).total()
            scores.append(PageScore(row["id"], overlap / max(expected.total(), 1), overlap / max(actual.total(), 1)))
    return scores


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("path", type=Path)
    scores = score_pages(parser.parse_args().path)
    mean = PageScore("Mean", fmean(score.recall for score in scores), fmean(score.precision for score in scores))
    print("| Page | Recall | Precision |\n|---|---|---|")
    for score in (*sorted(scores, key=lambda score: score.recall), mean):
        print(f"| {score.id} | {score.recall:.3f} | {score.precision:.3f} |")
    return 0


if __name__ == "__main__":
    sys.exit(run_command(main))
