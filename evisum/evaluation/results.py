"""From predictions to figures, in the form of `results.json`."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from importlib.metadata import version
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from evisum import __version__
from evisum.evaluation.corpus import Item
from evisum.evaluation.predictions import Prediction
from evisum.evaluation.settings import Settings
from evisum.evaluation.systems import Effects
from evisum_core.evaluation.measures import Candidate, Case, measure_all
from evisum_core.evaluation.statistics import CONFIDENCE, RESAMPLES, Sample, intervals, means, p_values, weighted_sample
from evisum_core.rouge import KINDS

EFFECTS = ("sufficiency", "comprehensiveness")
_GROUPS_SHOWN = 12  # A field with more values is no grouping that anyone reads.


class Outcome(NamedTuple):
    name: str
    is_baseline: bool
    description: str
    predictions: list[Prediction]
    effects: dict[int, Effects]  # by row


def results_of(outcomes: Sequence[Outcome], items: Sequence[Item], settings: Settings) -> dict[str, Any]:
    names, values = _measured(outcomes, items, settings.limited_recall)
    groups = np.array([item.group for item in items])
    sample, sizes = weighted_sample(groups.tolist(), settings.mix), Counter(sorted(groups.tolist()))
    shown = [group for group in sizes if group] if settings.mix or len(sizes) <= _GROUPS_SHOWN else []
    rouge = values[..., : len(KINDS)]
    systems = [
        {
            "name": outcome.name,
            "baseline": outcome.is_baseline,
            "description": outcome.description,
            "probed": len(outcome.effects),
            "measures": dict(zip(names, estimates, strict=True)),
            "groups": {g: dict(zip(KINDS, rouge[groups == g, place].mean(0).tolist(), strict=True)) for g in shown},
            "warnings": _warnings(outcome.predictions, items),
        }
        for place, (outcome, estimates) in enumerate(
            zip(outcomes, _estimates(values, sample, settings.seed), strict=True)
        )
    ]
    return {
        "data": settings.data.name,
        "documents": len(items),
        "groups": {g: {"documents": sizes[g], "weight": float(sample.weights[groups == g].sum())} for g in shown},
        "settings": _settings(settings),
        "systems": systems,
        "comparisons": _comparisons(outcomes, rouge, sample, settings.seed),
    }


def _measured(outcomes: Sequence[Outcome], items: Sequence[Item], recall: bool) -> tuple[list[str], np.ndarray]:
    """The measures' names, ROUGE first, and their values: [documents, systems, measures]."""
    cases = [
        Case(item.document, item.reference, [Candidate(p.summary, p.evidence) for p in predictions])
        for item, *predictions in zip(items, *(outcome.predictions for outcome in outcomes), strict=True)
    ]
    found = list(tqdm(measure_all(cases, recall), "Scoring", len(cases), leave=False, disable=None))
    effects = np.full((len(items), len(outcomes), len(EFFECTS)), np.nan)
    for place, outcome in enumerate(outcomes):
        for row, pair in outcome.effects.items():
            effects[row, place] = pair
    values = np.array([[list(measures.values()) for measures in case] for case in found])
    return [*found[0][0], *EFFECTS], np.concatenate([values, effects], axis=-1)


def _estimates(values: np.ndarray, sample: Sample, seed: int) -> list[list[dict[str, Any]]]:
    """[documents, rows, columns] -> each cell's mean and interval, and on how many documents they rest."""
    flat = values.reshape(len(values), -1)
    figures = zip(means(flat, sample.weights), *intervals(flat, sample, seed), np.isfinite(flat).sum(0), strict=True)
    cells = [
        {"mean": _number(mean), "low": _number(low), "high": _number(high), "documents": int(count)}
        for mean, low, high, count in figures
    ]
    return [cells[start : start + values.shape[2]] for start in range(0, len(cells), values.shape[2])]


def _comparisons(outcomes: Sequence[Outcome], rouge: np.ndarray, sample: Sample, seed: int) -> list[dict[str, Any]]:
    """Each system that is no baseline, against each one after it."""
    pairs = [pair for pair in combinations(range(len(outcomes)), 2) if not outcomes[pair[0]].is_baseline]
    if not pairs:
        return []
    differences = np.stack([rouge[:, first] - rouge[:, second] for first, second in pairs], axis=1)
    chances = p_values(differences.reshape(len(rouge), -1), sample, seed).reshape(len(pairs), -1).tolist()
    return [
        {
            "system": outcomes[first].name,
            "against": outcomes[second].name,
            "differences": {kind: cell | {"p": p} for kind, cell, p in zip(KINDS, cells, its_chances, strict=True)},
        }
        for (first, second), cells, its_chances in zip(
            pairs, _estimates(differences, sample, seed), chances, strict=True
        )
    ]


def _settings(settings: Settings) -> dict[str, Any]:
    return {
        "evisum": __version__,
        "rouge_score": version("rouge-score"),
        "rouge": "length-limited recall" if settings.limited_recall else "F1",
        "stemmer": "Porter",
        "confidence": CONFIDENCE,
        "resamples": RESAMPLES,
        "seed": settings.seed,
        "weighted_by": settings.group_by if settings.mix else None,
        "precision": settings.precision,
        "options": asdict(settings.options),
        "step": settings.step,
        "decode": dict(settings.decode_overrides),
        "first_window": settings.first_window,
    }


def _warnings(predictions: Sequence[Prediction], items: Sequence[Item]) -> dict[str, int]:
    """How many documents got each, whatever its numbers."""
    found = Counter(re.sub(r"\d+", "N", text) for prediction in predictions for text in prediction.warnings)
    found["The summary is empty."] = sum(not prediction.summary.strip() for prediction in predictions)
    found["The summary is the reference."] = sum(
        prediction.summary == item.reference for prediction, item in zip(predictions, items, strict=True)
    )
    return dict(+found)


def _number(value: float) -> float | None:
    return None if math.isnan(value) else float(value)
