"""Who sees what, in which order. Codes and places say nothing about the system."""

import random
import re
import string
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from evisum.study.folder import Key
from evisum.study.sheets import ITEM

LETTERS = string.ascii_uppercase
CRITERIA = {
    "informativeness": "How much useful information does the summary give?",
    "novelty": "How much does each of its sentences add to the others?",
    "relevance": "Does it keep to the key points of the document?",
    "fluency": "Is it grammatical and easy to read?",
    "consistency": "Does the document support all that it says?",
}
USUAL_CRITERIA = {"ranking": list(CRITERIA)[:4], "rating": ["consistency", "relevance"], "qa": ["qa"]}

_TASKS = {
    "qa": 'Answer each question from its summary alone, in the column "answer". If the summary does not say, write '
    '"not stated". A blank counts as not done.',
    "ranking": "Read the document and its summaries. For each criterion, enter the letter of the best summary and the "
    "letter of the worst.",
    "rating": "Read the document and the summary. For each criterion, enter a whole number from 1 (worst) to 5 (best).",
}


class Subject(NamedTuple):
    """A document of the study."""

    row: int
    id: Any
    document: str
    summaries: Sequence[str]  # by system
    questions: Sequence[tuple[str, str]] = ()  # each with its expected answer


_Task = tuple[dict[str, Any], dict[str, str]]  # What the key holds of a row, and its cells.


def instructions(kind: str, criteria: Sequence[str]) -> str:
    meanings = [f"{name}: {CRITERIA[name]}" for name in criteria if name in CRITERIA]
    return "\n".join(
        [_TASKS[kind], *meanings, f'Leave the column "{ITEM}" as it is, and save the sheet as CSV in UTF-8.']
    )


def design(
    key: Key, subjects: Sequence[Subject], raters: int, rng: random.Random
) -> tuple[Key, list[list[Mapping[str, str]]]]:
    """The key with its items, and each sheet's rows. Every summary is judged `raters` times."""
    key = replace(key, items={})
    sheets: list[list[Mapping[str, str]]] = []
    for _ in range(raters):
        for tasks in _SHEETS[key.kind](rng.sample(subjects, len(subjects)), len(key.systems), key.criteria, rng):
            sheets.append([])
            for item, cells in tasks:
                code = "i" + "".join(rng.choices("bcdfghjkmnpqrstvwxz", k=11))  # Never a number or a date.
                key.items[code] = item
                sheets[-1].append({ITEM: code, **cells})
    return key, sheets


def _qa(subjects: Sequence[Subject], systems: int, _: Sequence[str], rng: random.Random) -> Iterator[list[_Task]]:
    """A sheet for each system, in a Latin square: who had seen another summary of a document would know the answers."""
    order = rng.sample(range(systems), systems)
    for shift in range(systems):
        yield [
            (
                _item(subject, [system]) | {"question": question, "expected": expected},
                {"summary": _uniform(subject.summaries[system]), "question": question, "answer": ""},
            )
            for place, subject in enumerate(subjects)
            for system in [order[(place + shift) % systems]]
            for question, expected in subject.questions
        ]


def _ranking(
    subjects: Sequence[Subject], systems: int, criteria: Sequence[str], rng: random.Random
) -> Iterator[list[_Task]]:
    blanks = {f"{criterion} {end}": "" for criterion in criteria for end in ("best", "worst")}
    tasks = []
    for subject in subjects:
        order = rng.sample(range(systems), systems)
        shown = {f"summary {LETTERS[place]}": _uniform(subject.summaries[system]) for place, system in enumerate(order)}
        tasks.append((_item(subject, order), {"document": subject.document, **shown, **blanks}))
    yield tasks


def _rating(
    subjects: Sequence[Subject], systems: int, criteria: Sequence[str], rng: random.Random
) -> Iterator[list[_Task]]:
    """A document's summaries stand together, so that it is read once."""
    yield [
        (
            _item(subject, [system]),
            {"document": subject.document, "summary": _uniform(subject.summaries[system])}
            | dict.fromkeys(criteria, ""),
        )
        for subject in subjects
        for system in rng.sample(range(systems), systems)
    ]


_SHEETS = {"qa": _qa, "ranking": _ranking, "rating": _rating}


def _item(subject: Subject, systems: list[int]) -> dict[str, Any]:
    return {"document": subject.row, "id": subject.id, "systems": systems}


def _uniform(summary: str) -> str:
    """Without the spaces before punctuation, which would give CNN/DailyMail's references away."""
    return re.sub(r"\s+(?=[.,;:!?](\s|$))", "", summary)
