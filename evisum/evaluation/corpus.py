"""The documents to evaluate on, and the groups by which they are weighted."""

import math
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from evisum.documents import require_text
from evisum.evaluation.dataset import Dataset
from evisum_core.data import rows
from evisum_core.errors import InputError
from evisum_core.text import collapse_spaces


class Item(NamedTuple):
    id: Any
    document: str
    reference: str
    group: str  # Empty where the row has none.


def read_items(dataset: Dataset, group_field: str = "") -> list[Item]:
    def parse(line: bytes, number: int) -> Item | None:
        fields = rows.parse_object(line)
        name, *texts = rows.row_of(fields, number, dataset.keys)
        if dataset.skips_empty_rows and not all(map(collapse_spaces, texts)):
            return None
        document, summary = (require_text(text, f'"{key}"') for text, key in zip(texts, dataset.keys, strict=True))
        return Item(name, document, summary, "" if fields.get(group_field) is None else str(fields[group_field]))

    parsed = list(rows.parsed_lines(Path(dataset.path), parse))
    if not (items := list(filter(None, parsed))):
        raise InputError(f'{dataset.name} has no rows with text in both "{dataset.keys[0]}" and "{dataset.keys[1]}"')
    if skipped_count := len(parsed) - len(items):
        print(f"{dataset.name}: skipped {skipped_count} with an empty document or summary", file=sys.stderr)
    return items


def parse_mix(text: str) -> dict[str, float]:
    """From "dailymail=9,cnn=1"."""
    mix: dict[str, float] = {}
    for entry in text.split(","):
        name, _, number = map(str.strip, entry.rpartition("="))
        try:
            share = float(number)
        except ValueError:
            share = math.nan
        if not name or name in mix or not 0 < share < math.inf:
            raise InputError(f"--mix needs each group once as NAME=SHARE, with a share above 0, not {entry!r}")
        mix[name] = share
    return mix


def require_groups(items: Sequence[Item], mix: Mapping[str, float], field: str) -> None:
    """A group without a share would be left out, and a share without documents would go to the others."""
    present = Counter(item.group for item in items)
    if "" in present:
        raise InputError(f'--mix weights by "{field}", which {present[""]} of the rows lack; see --group-by')
    if set(present) != set(mix):
        raise InputError(f'--mix names {", ".join(sorted(mix))}, but "{field}" is one of {", ".join(sorted(present))}')
