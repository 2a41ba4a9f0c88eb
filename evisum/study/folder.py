"""A study's folder: sheets for the raters, and the key that only its author sees."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

from evisum.study.sheets import ITEM, read_sheet, write_sheet
from evisum_core import hub
from evisum_core.errors import InputError, require_new
from evisum_core.files import building

KEY, SHEETS = "key.json", "sheets"
FORMAT_VERSION = 1


@dataclass(frozen=True)
class Key:
    kind: str
    systems: list[str]
    criteria: list[str]
    delimiter: str
    # By code: the "document" by its row in the data, its "id", and the "systems" in the order shown.
    items: dict[str, dict[str, Any]]


class Answer(NamedTuple):
    """A row that came back."""

    place: str
    item: dict[str, Any]
    cells: dict[str, str]


def write_study(folder: Path, key: Key, sheets: Sequence[Sequence[Mapping[str, str]]], instructions: str) -> None:
    require_new(folder)
    with building(folder) as partial:
        (partial / SHEETS).mkdir()
        (partial / KEY).write_text(json.dumps({"format_version": FORMAT_VERSION, **asdict(key)}, indent=1) + "\n")
        (partial / SHEETS / "instructions.txt").write_text(instructions + "\n", encoding="utf-8")
        for number, rows in enumerate(sheets, 1):
            write_sheet(partial / SHEETS / f"rater-{number}.csv", rows, key.delimiter)


def read_key(folder: Path) -> Key:
    if not (folder / KEY).is_file():
        raise InputError(f"{folder} is not a study: it has no {KEY}")
    fields = hub.read_json(folder / KEY)
    if (version := fields.pop("format_version", None)) != FORMAT_VERSION:
        raise InputError(f"{folder} has format version {version}, and this evisum reads version {FORMAT_VERSION}")
    return Key(**fields)


def sheet_files(folder: Path) -> list[Path]:
    return _tables(folder / SHEETS, "*")


def mark_files(folder: Path) -> list[Path]:
    return _tables(folder, "marks*")


def _tables(folder: Path, pattern: str) -> list[Path]:
    files = sorted(path for path in folder.glob(pattern) if not path.name.startswith((".", "~")))
    if others := [path for path in files if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers")]:
        raise InputError(f"{others[0]} is not read: save it as CSV in UTF-8, and take it out of the folder")
    return [path for path in files if path.suffix.lower() in (".csv", ".tsv", ".txt") and path.stem != "instructions"]


def read_answers(files: Sequence[Path], key: Key, columns: Sequence[str]) -> Iterator[Answer]:
    """The rows with anything in `columns`. Each item has one rater, so a second answer is a copied sheet."""
    seen: dict[str, str] = {}
    for place, cells in (line for path in files for line in read_sheet(path, columns)):
        code = cells[ITEM] = cells[ITEM].lower()
        if code not in key.items:
            raise InputError(f"{place}: the item {code!r} is not of this study")
        if any(cells[title] for title in columns):
            if code in seen:
                raise InputError(f"{place}: the item {code} was already answered in {seen[code]}")
            seen[code] = place
            yield Answer(place, key.items[code], cells)
