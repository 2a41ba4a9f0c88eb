"""Results as Markdown."""

from collections.abc import Iterable

from evisum_core.rouge import KINDS
from evisum_core.tables import Row, markdown_lines

ROUGE_COLUMNS = {kind: title for kind, title in KINDS.items() if kind != "rougeL"}


def print_table(rows: Iterable[Row]) -> None:
    """Each row as soon as it is known, since one may take minutes."""
    for line in markdown_lines(rows):
        print(line, flush=True)
