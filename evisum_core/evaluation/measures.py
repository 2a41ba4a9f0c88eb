"""What can be measured of one summary from texts alone. NaN stands for a measure that does not apply."""

import math
import multiprocessing
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import NamedTuple

from evisum_core.rouge import limited_recall, rouge, split_words
from evisum_core.text import ink, ngrams

Measures = dict[str, float]
NOVEL_ORDERS = (1, 2, 3)
_WORK_PER_PROCESS = 2e8  # In pairs of characters: about the two seconds that a process takes to start.


class Candidate(NamedTuple):
    summary: str
    evidence: Sequence[Sequence[int]] | None  # spans of the document


class Case(NamedTuple):
    """A document, with each system's summary of it."""

    document: str
    reference: str
    candidates: Sequence[Candidate]


def measure_all(cases: Sequence[Case], recall: bool) -> Iterator[list[Measures]]:
    """`measure` of each case, on as many cores as the work can keep busy."""
    work = sum(len(case.reference) * len(candidate.summary) for case in cases for candidate in case.candidates)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    processes = min(cores, len(cases), int(work / _WORK_PER_PROCESS) + 1)
    if processes < 2:
        yield from map(partial(measure, recall=recall), cases)
        return
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn")) as pool:  # JAX does not survive a fork.
        yield from pool.map(partial(measure, recall=recall), cases, chunksize=min(64, len(cases) // processes))


def measure(case: Case, recall: bool) -> list[Measures]:
    """For each candidate. With `recall`, ROUGE is length-limited recall in place of F1."""
    source = split_words(case.document)
    known = {order: set(ngrams(source, order)) for order in NOVEL_ORDERS}
    found = []
    for summary, evidence in case.candidates:
        words = split_words(summary)
        trigrams = ngrams(words, 3)
        found.append(
            (limited_recall if recall else rouge)(summary, case.reference)
            | {"words": len(words), "read": math.nan if evidence is None else _share_read(case.document, evidence)}
            | {f"novel_{order}grams": _novel(ngrams(words, order), known[order]) for order in NOVEL_ORDERS}
            | {"repeated_3grams": _percent(len(trigrams) - len(set(trigrams)), len(trigrams))}
        )
    return found


def _share_read(document: str, evidence: Sequence[Sequence[int]]) -> float:
    return _percent(sum(ink(document[start:end]) for start, end in evidence), ink(document))


def _novel(grams: Sequence[tuple[str, ...]], known: set[tuple[str, ...]]) -> float:
    return _percent(sum(gram not in known for gram in grams), len(grams))


def _percent(part: int, whole: int) -> float:
    return 100 * part / whole if whole else math.nan
