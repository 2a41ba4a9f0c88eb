"""One evaluation: predict, save, measure, compare."""

import json
import re
from collections.abc import MutableMapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from tqdm import tqdm

from evisum.documents import CHUNK_DOCUMENTS, chunks
from evisum.evaluation.corpus import Item, read_items, require_groups
from evisum.evaluation.lineup import lineup
from evisum.evaluation.predictions import Prediction, as_json_lines, read_summaries
from evisum.evaluation.report import as_markdown
from evisum.evaluation.results import Outcome, results_of
from evisum.evaluation.settings import Settings
from evisum.evaluation.systems import Effects, System
from evisum_core import hosts
from evisum_core.errors import InputError
from evisum_core.evaluation.journal import Journal
from evisum_core.files import replace_file
from evisum_core.replicas import job_devices, over_job


def evaluate(settings: Settings) -> dict[str, Any] | None:
    """The results, which are also saved in `settings.output`. All processes predict, and the lead has those."""
    items, given = _inputs(settings) if hosts.is_lead() else ([], [])
    items, output = hosts.on_lead(lambda: items), settings.output
    encodings: dict[bytes, Any] = {}
    systems = lineup(settings, encodings)
    files = _prediction_files(systems, settings)

    hosts.on_lead(lambda: output.mkdir(parents=True, exist_ok=True))
    made = _predict(systems, items, Journal(settings.journal), min(settings.probe_rows, len(items)), encodings)
    if not hosts.is_lead():
        return None
    for path, outcome in zip(files, made, strict=True):
        replace_file(path, as_json_lines(items, outcome.predictions))
    results = results_of(sorted(made + given, key=lambda outcome: outcome.is_baseline), items, settings)
    replace_file(output / "results.json", json.dumps(results, indent=1) + "\n")
    replace_file(output / "results.md", as_markdown(results) + "\n")
    return results


def _inputs(settings: Settings) -> tuple[list[Item], list[Outcome]]:
    """The rows, and the predictions that were given for them."""
    corpus = read_items(settings.data, settings.group_by)
    items, output = corpus[: settings.rows], settings.output
    if settings.mix:
        require_groups(items, settings.mix, settings.group_by)
    if output.exists() and not settings.journal.exists() and any(output.iterdir()):
        raise InputError(f"{output} holds other files than an evaluation's; give another --output")
    return items, [
        Outcome(str(path), False, "", list(map(Prediction, read_summaries(path, corpus, len(items)))), {})
        for path in settings.predictions
    ]


def _prediction_files(systems: Sequence[System], settings: Settings) -> list[Path]:
    """Where each system's predictions go. No two share a file, and none takes the place of an input."""
    names = [system.name for system in systems] + list(map(str, settings.predictions))
    files = [settings.output / "predictions" / f"{_slug(system.name)}.jsonl" for system in systems]
    if len(set(names)) < len(names) or len(set(files)) < len(files):
        raise InputError(f"two of the systems have the same name: {', '.join(names)}")
    inputs = {path.resolve() for path in (Path(settings.data.path), *settings.predictions)}
    if taken := [path for path in files if path.resolve() in inputs]:
        raise InputError(f"{taken[0]} is read, and would be written again; give another --output")
    return files


def _slug(name: str) -> str:
    return re.sub(r"[^\w.]+", "-", name).strip("-.")[-120:] or "model"


def _predict(
    systems: Sequence[System],
    items: Sequence[Item],
    journal: Journal,
    probe_rows: int,
    encodings: MutableMapping[bytes, Any],
) -> list[Outcome]:
    outcomes, done = [Outcome(s.name, s.is_baseline, s.description, [], {}) for s in systems], 0
    probed = {step * len(items) // probe_rows for step in range(probe_rows)}  # Spread out, since rows may be sorted.
    with tqdm(total=len(items), desc="Predicting", unit="document", leave=False, disable=None) as progress:
        # Every system saves a chunk's predictions before the next chunk starts.
        for chunk in chunks(items, CHUNK_DOCUMENTS, lambda item: len(item.document), job_devices()):
            rows = [row for row in range(done, done + len(chunk)) if row in probed]
            for system, outcome in zip(systems, outcomes, strict=True):
                outcome.predictions.extend(_predictions(system, chunk, journal))
                pairs = [(items[row], outcome.predictions[row]) for row in rows]
                outcome.effects.update(zip(rows, _effects(system, pairs, journal), strict=False))
            encodings.clear()
            done += len(chunk)
            progress.update(len(chunk))
    return outcomes


def _predictions(system: System, items: Sequence[Item], journal: Journal) -> list[Prediction]:
    if system.key is None:
        return system.predict(items)
    return [Prediction(*fields) for fields in journal.results(items, system.key, partial(over_job, system.predict))]


def _effects(system: System, pairs: Sequence[tuple[Item, Prediction]], journal: Journal) -> list[Effects]:
    if (key := system.key) is None or system.probe is None:
        return []
    return journal.results(
        pairs, lambda pair: ["effects", key(pair[0]), pair[1].summary], partial(over_job, system.probe)
    )
