"""The default model on long documents, beside BART on their first window at the same length.

python -m experiments.long_documents govreport.jsonl bigpatent.jsonl
"""

import argparse
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean

from evisum.abstractor import Abstractor
from evisum.evaluation.corpus import Item, read_items
from evisum.evaluation.dataset import locate_dataset
from evisum.evaluation.model_systems import window_picker
from evisum.selector_model import SelectorModel
from evisum.summarizer import Summarizer
from evisum_core.errors import InputError, run_command
from evisum_core.generation import Request
from evisum_core.rouge import mean_rouge
from experiments.tables import ROUGE_COLUMNS, print_table

_SLACK = 1.1  # Two texts of as many words differ in their tokens.
_LAST_SENTENCE = 40  # tokens


def truncated_bart(model: SelectorModel, items: Sequence[Item], like: Sequence[str]) -> list[str]:
    """Its minimum length is raised to that of each summary in `like`."""
    lengths = [int(_SLACK * len(model.tokenizer.encode(summary))) for summary in like]
    longest = min(max(lengths) + _LAST_SENTENCE, model.layout.max_tokens)
    bart, picker = Abstractor(model.abstractor.checkpoint, "float32", {"max_length": longest}), window_picker(model)
    parts = [bart.requests(picker(item).sentences[0])[0] for item in items]
    jobs = [[p._replace(min_length=n) if isinstance(p, Request) else p] for p, n in zip(parts, lengths, strict=True)]
    return [summary for (summary,) in bart.write(jobs)]


def _rows(files: Sequence[Path], workdir: Path | None) -> Iterator[dict[str, str]]:
    named = [
        (file.name.partition(".")[0], item) for file in files for item in read_items(locate_dataset(str(file), None))
    ]
    items, summarizer = [item for _, item in named], Summarizer.load(workdir, "float32")
    if not isinstance(summarizer.model, SelectorModel):
        raise InputError(f"{workdir} is not a selector for a frozen BART")
    ours = [result.summary for result in summarizer([item.document for item in items])]
    systems = {
        "The model": ours,
        "Truncated BART": truncated_bart(summarizer.model, items, ours),
        "The opening": [item.document for item in items],
    }
    for group in [*dict.fromkeys(name for name, _ in named), "All"]:
        rows = [row for row, (name, _) in enumerate(named) if group in (name, "All")]
        for system, texts in systems.items():
            cut = [texts[row].split()[: len(ours[row].split())] for row in rows]
            rouge = mean_rouge(list(map(" ".join, cut)), [items[row].reference for row in rows])
            cells = {title: f"{rouge[kind]:.1f}" for kind, title in ROUGE_COLUMNS.items()}
            yield {"Data": group, "System": system, "Words": f"{fmean(map(len, cut)):.0f}"} | cells


def _run(arguments: argparse.Namespace) -> int:
    print_table(_rows(arguments.data, arguments.model))
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, nargs="+", help='JSON Lines of {"document", "summary"}')
    parser.add_argument("--model", type=Path, metavar="WORKDIR", help="another selector, in place of the default")
    return run_command(partial(_run, parser.parse_args(argv)))


if __name__ == "__main__":
    sys.exit(main())
