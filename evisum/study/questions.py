"""The two sheets of a question-answering study that its author fills: the questions, and the marks."""

import random
from collections.abc import Mapping, Sequence
from itertools import count, filterfalse
from pathlib import Path

from evisum.evaluation.corpus import Item
from evisum.study.folder import mark_files, read_answers, read_key, sheet_files
from evisum.study.sheets import ITEM, read_sheet, write_sheet
from evisum_core.errors import InputError, require_new
from evisum_core.files import digest

_PAIRS = [(f"question {number}", f"answer {number}") for number in (1, 2, 3)]
_COLUMNS = [title for pair in _PAIRS for title in pair]


def write_question_sheet(path: Path, items: Sequence[Item], delimiter: str) -> None:
    require_new(path)
    blanks = dict.fromkeys(_COLUMNS, "")
    write_sheet(path, [{ITEM: _code(item), "reference": item.reference, **blanks} for item in items], delimiter)


def read_questions(path: Path, items: Sequence[Item]) -> Mapping[int, list[tuple[str, str]]]:
    """Questions with their answers, by the place of their document in `items`."""
    places = {_code(item): place for place, item in enumerate(items)}
    found: dict[int, list[tuple[str, str]]] = {}
    for place, cells in read_sheet(path, _COLUMNS):
        if (code := cells[ITEM].lower()) not in places:
            raise InputError(f"{place}: the item {code!r} is no document of the data")
        for question, answer in _PAIRS:
            if bool(cells[question]) != bool(cells[answer]):
                raise InputError(f'{place}: "{question}" and "{answer}" must both be filled, or neither')
            if cells[question]:
                found.setdefault(places[code], []).append((cells[question], cells[answer]))
    if not found:
        raise InputError(f"{path} has no questions yet")
    return found


def write_marks_sheet(folder: Path) -> Path:
    """Puts each answer that is on no such sheet yet beside the expected one. Those to one question stand together."""
    key = read_key(folder)
    if key.kind != "qa":
        raise InputError(f"{folder} is a {key.kind} study, and only answers to questions are marked")
    listed = {line.cells[ITEM].lower() for path in mark_files(folder) for line in read_sheet(path, [])}
    answers = [a for a in read_answers(sheet_files(folder), key, ["answer"]) if a.cells[ITEM] not in listed]
    if not answers:
        raise InputError(f"no sheet of {folder} has a new answer")
    random.Random(0).shuffle(answers)
    rows = [
        {ITEM: cells[ITEM], "question": item["question"], "expected": item["expected"], "answer": cells["answer"]}
        for _, item, cells in sorted(answers, key=lambda answer: (answer.item["document"], answer.item["question"]))
    ]
    path = next(filterfalse(Path.exists, (folder / f"marks-{number}.csv" for number in count(1))))
    write_sheet(path, [row | {"mark": ""} for row in rows], key.delimiter)
    return path


def _code(item: Item) -> str:
    return "doc" + digest([item.document, item.reference])[:12]
