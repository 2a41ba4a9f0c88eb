"""Precision and recall of the sentence splitter's boundaries.

python -m experiments.sentence_splitting ud_ewt_test.jsonl.gz golden_rules_en.jsonl.gz

The end of a text is not counted as a boundary.
"""

import argparse
import gzip
import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate
from pathlib import Path

from evisum_core.errors import InputError, run_command
from evisum_core.text import ink, sentence_texts
from experiments.tables import print_table


def find_boundaries(sentences: Sequence[str]) -> set[int]:
    """Returns the offsets between `sentences`, counted in characters other than white space."""
    return set(accumulate(map(ink, sentences[:-1])))


def score_boundaries(examples: Iterable[tuple[str, Sequence[str]]]) -> dict[str, str]:
    """Returns table cells with the micro-averaged scores on `examples`, each a text and its expected sentences."""
    correct_count = predicted_count = expected_count = 0
    for text, sentences in examples:
        predicted, expected = find_boundaries(sentence_texts(text)), find_boundaries(sentences)
        correct_count += len(predicted & expected)
        predicted_count += len(predicted)
        expected_count += len(expected)
    return {
        "Expected": str(expected_count),
        "Predicted": str(predicted_count),
        "Precision": f"{correct_count / predicted_count:.3f}" if predicted_count else "n/a",
        "Recall": f"{correct_count / expected_count:.3f}" if expected_count else "n/a",
    }


def read_examples(path: Path) -> Iterator[tuple[str, list[str]]]:
    """Yields the `text` and `sentences` of each line of `path`, which may be gzipped."""
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
        for line_number, line in enumerate(file, 1):
            if line.strip():
                try:
                    row = json.loads(line)
                    yield row["text"], row["sentences"]
                except (ValueError, KeyError, TypeError) as error:
                    message = f'{path}, line {line_number}: expected a JSON object with "text" and "sentences"'
                    raise InputError(message) from error


def _print_scores(paths: Sequence[Path]) -> int:
    print_table({"Data": path.name.partition(".")[0]} | score_boundaries(read_examples(path)) for path in paths)
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, nargs="+", help='JSON Lines of {"text", "sentences"}')
    return run_command(partial(_print_scores, parser.parse_args(argv).data))


if __name__ == "__main__":
    sys.exit(main())
