"""Filled sheets to scores, with the papers' tests. A document is the unit: its raters are averaged first."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

from scipy import special

from evisum.study.design import LETTERS
from evisum.study.folder import Answer, Key, mark_files, read_answers, read_key, sheet_files
from evisum_core.errors import InputError
from evisum_core.tables import Block

_TESTS = {"qa": ("t", 0.05), "ranking": ("t", 0.05), "rating": ("z", 0.01)}  # ESCA's Table 5 and EASE's Table 4
_SCALES = {
    "qa": "the percentage of questions answered, with half for a partial answer",
    "ranking": "the share of times chosen best less the share chosen worst",
    "rating": "the mean rating from 1 to 5",
}


class _Judgement(NamedTuple):
    criterion: str
    system: int
    document: int
    value: float


def score_study(folder: Path) -> dict[str, Any]:
    key = read_key(folder)
    judgements = list(_judgements(folder, key))
    if not judgements:
        raise InputError(f"nothing in {folder} has been filled in yet")
    values: defaultdict[tuple[str, int], defaultdict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for criterion, system, document, value in judgements:
        values[criterion, system][document].append(value)
    test, level = _TESTS[key.kind]
    criteria = {}
    for criterion in key.criteria:
        by_system = {
            name: {document: statistics.fmean(found) for document, found in values[criterion, system].items()}
            for system, name in enumerate(key.systems)
        }
        criteria[criterion] = {
            "scores": {name: _mean(list(found.values())) for name, found in by_system.items()},
            "comparisons": [
                {"system": first, "against": second, **_paired_test(by_system[first], by_system[second], test, level)}
                for first, second in combinations(key.systems, 2)
            ],
        }
    asked = len(key.criteria) * sum(len(item["systems"]) for item in key.items.values())
    counts = {"judgements": len(judgements), "missing": asked - len(judgements)}
    return {"kind": key.kind, "test": f"paired {test}-test", "level": level, **counts, "criteria": criteria}


def score_blocks(scores: Mapping[str, Any]) -> list[Block]:
    criteria = scores["criteria"]
    systems = next(iter(criteria.values()))["scores"]
    means = [{"System": s} | {name: _shown(c["scores"][s], ".2f") for name, c in criteria.items()} for s in systems]
    differences = [
        {
            "Difference": f"{pair['system']} - {pair['against']}",
            "Criterion": name,
            "Documents": str(pair["documents"]),
            "Mean": _shown(pair["difference"], "+.2f"),
            "p": _shown(pair["p"], ".4f"),
            "Significant": "yes" if pair["significant"] else "no",
        }
        for name, criterion in criteria.items()
        for pair in criterion["comparisons"]
    ]
    method = (
        f"A score is {_SCALES[scores['kind']]}, from {scores['judgements']} judgements; {scores['missing']} are "
        f"missing. p: two-sided {scores['test']} over documents, uncorrected, at the level {scores['level']}."
    )
    return [means, differences, method]


def _judgements(folder: Path, key: Key) -> Iterator[_Judgement]:
    if key.kind == "qa":
        if not (files := mark_files(folder)):
            raise InputError(f"{folder} has no marks: `evisum study mark` writes a sheet for you to fill")
        for answer in read_answers(files, key, ["mark"]):
            mark = _number(answer, "mark", (0, 0.5, 1))
            yield _Judgement("qa", answer.item["systems"][0], answer.item["document"], 100 * mark)
    elif key.kind == "rating":
        for answer in read_answers(sheet_files(folder), key, key.criteria):
            for name in filter(answer.cells.get, key.criteria):
                rating = _number(answer, name, (1, 2, 3, 4, 5))
                yield _Judgement(name, answer.item["systems"][0], answer.item["document"], rating)
    else:
        columns = [f"{name} {end}" for name in key.criteria for end in ("best", "worst")]
        for answer in read_answers(sheet_files(folder), key, columns):
            yield from (judgement for name in key.criteria for judgement in _best_and_worst(answer, name))


def _number(answer: Answer, column: str, allowed: Sequence[float]) -> float:
    try:
        value = float(answer.cells[column].replace(",", "."))
    except ValueError:
        value = math.nan
    if value not in allowed:
        choices = ", ".join(map(str, allowed))
        raise InputError(f'{answer.place}: "{column}" is {answer.cells[column]!r}, and must be one of {choices}')
    return value


def _best_and_worst(answer: Answer, criterion: str) -> list[_Judgement]:
    shown = dict(zip(LETTERS, answer.item["systems"], strict=False))
    best, worst = (answer.cells[f"{criterion} {end}"].upper().removeprefix("SUMMARY ") for end in ("best", "worst"))
    if not best and not worst:
        return []
    if best == worst or not {best, worst} <= set(shown):
        raise InputError(
            f"{answer.place}: the best and worst in {criterion} are {best!r} and {worst!r}, "
            f"and must be two of {', '.join(shown)}"
        )
    document = answer.item["document"]
    return [_Judgement(criterion, system, document, (x == best) - (x == worst)) for x, system in shown.items()]


def _paired_test(first: Mapping[int, float], second: Mapping[int, float], test: str, level: float) -> dict[str, Any]:
    """Over the documents that both have. Differences that do not vary have no standard error, and get a sign test."""
    differences = [value - second[document] for document, value in first.items() if document in second]
    count, p = len(differences), None
    if count > 1 and (deviation := statistics.stdev(differences)) > 1e-9:
        below = -abs(statistics.fmean(differences)) * math.sqrt(count) / deviation
        p = 2 * float(special.ndtr(below) if test == "z" else special.stdtr(count - 1, below))
    elif count:
        p = 2.0 ** (1 - count) if abs(differences[0]) > 1e-9 else 1.0
    return {"documents": count, "difference": _mean(differences), "p": p, "significant": p is not None and p < level}


def _mean(values: Sequence[float]) -> float | None:
    return statistics.fmean(values) if values else None


def _shown(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)
