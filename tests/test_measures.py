"""Measures and their statistics, against naive loops, SciPy and ROUGE-1.5.5's own scores."""

import gzip
import itertools
import json
import math
import os
from pathlib import Path

import numpy as np
import pytest
from rouge_score.rouge_scorer import RougeScorer
from scipy import stats

from evisum_core.errors import InputError
from evisum_core.evaluation import measures
from evisum_core.evaluation.journal import Journal
from evisum_core.evaluation.measures import Candidate, Case, measure, measure_all
from evisum_core.evaluation.statistics import intervals, means, p_values, weighted_sample
from evisum_core.rouge import KINDS, limited_recall, mean_rouge, rouge
from evisum_core.tables import as_terminal_text, markdown_document
from tests.helpers import generate_rows


def test_what_rouge_misses():
    document, summary = "The cat  sat.\nThe dog ran far.", "The dog ran, the dog ran home."
    found, empty = measure(Case(document, "A dog ran.", [Candidate(summary, [(0, 13)]), Candidate("", None)]), False)
    expected = {"words": 7, "read": 100 * 10 / 23, "novel_1grams": 100 / 7, "novel_2grams": 100 * 2 / 6}
    expected |= {"novel_3grams": 100 * 3 / 5, "repeated_3grams": 100 / 5}
    assert found == pytest.approx(rouge(summary, "A dog ran.") | expected)
    assert [name for name, value in empty.items() if value == 0] == [*KINDS, "words"]
    assert sum(map(math.isnan, empty.values())) == 5


def test_limited_recall_cuts_the_prediction_to_the_references_length():
    reference = "Dogs bark loudly.\nCats sleep."
    expected = RougeScorer(list(KINDS), use_stemmer=True).score(reference, "Cats often sleep.\nBig dogs")
    found = limited_recall("Cats often sleep. Big dogs bark loudly.", reference)
    assert found == {kind: 100 * expected[kind].recall for kind in KINDS}
    assert found["rouge1"] == 60


def test_processes_measure_as_one_does(monkeypatch):
    cases = [Case(r["document"], r["summary"], [Candidate(r["document"], [(0, 9)])]) for r in generate_rows(5, seed=0)]
    monkeypatch.setattr(measures, "_WORK_PER_PROCESS", 1)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1}, raising=False)
    assert list(measure_all(cases, True)) == [measure(case, True) for case in cases]


needs_scores = pytest.mark.skipif("EVISUM_TEST_ROUGE" not in os.environ, reason="set EVISUM_TEST_ROUGE to a folder")


def scored_rows(name):
    content = gzip.decompress(Path(os.environ["EVISUM_TEST_ROUGE"], f"{name}.jsonl.gz").read_bytes())
    return list(map(json.loads, content.splitlines()))


@needs_scores
def test_each_score_agrees_with_rouge_155():
    rows = scored_rows("frank_per_example")
    ours = [rouge(row["candidate"], row["reference"]) for row in rows]
    for kind, name in {"rouge1": "1", "rouge2": "2", "rougeL": "l"}.items():
        gaps = np.array([x[kind] for x in ours]) - [100 * row["scores"][f"rouge_{name}_f_score"] for row in rows]
        print(f"{kind}: {np.mean(abs(gaps) <= 0.01):.1%} of rows within 1e-4, mean gap {gaps.mean():+.2f}")
        assert np.mean(abs(gaps) <= 0.01) >= 0.955


@needs_scores
@pytest.mark.parametrize(
    ("corpus", "system", "longest"), [("xsum", "topic-convs2s", "rougeL"), ("cnndm", "simcls", "rougeLsum")]
)
def test_means_are_near_the_published_ones(corpus, system, longest):
    rows = scored_rows(f"{corpus}_system_outputs")
    ours = mean_rouge([row["outputs"][system] for row in rows], [row["reference"] for row in rows])
    published = json.loads(Path(os.environ["EVISUM_TEST_ROUGE"], "published_scores.json").read_text())
    gaps = np.subtract(
        [ours["rouge1"], ours["rouge2"], ours[longest]], [published[corpus][system]["f-score"][n] for n in "12L"]
    )
    print(f"{system}: {gaps.round(2)}")
    assert abs(gaps).max() < 0.5


def test_a_stray_letter_counts_as_rouge_score_counts_it():
    pair = "It cost â 5 à la carte, said 李.", "It cost â 5 in all, said 李."
    assert rouge(*pair)["rouge1"] == 100 * RougeScorer(["rouge1"], use_stemmer=True).score(*pair)["rouge1"].fmeasure


def test_groups_count_by_their_share_and_missing_values_not_at_all():
    sample = weighted_sample(["a", "b", "b", "b"], {"a": 9, "b": 1})
    values = np.array([[10, np.nan, np.nan], [1, 2, np.nan], [2, 4, np.nan], [3, np.nan, np.nan]])
    np.testing.assert_allclose(means(values, sample.weights), [0.9 * 10 + 0.1 * 2, 3, np.nan])
    assert np.isnan(intervals(values, sample, 0)).tolist() == [[False, False, True]] * 2


def test_intervals_are_scipys_and_follow_the_seed():
    values = np.random.default_rng(0).exponential(size=(600, 1))
    sample = weighted_sample(["a"] * 100 + ["b"] * 500, {"a": 3, "b": 1})
    expected = stats.bootstrap(
        (values[:100, 0], values[100:, 0]),
        lambda a, b, axis: 0.75 * a.mean(axis) + 0.25 * b.mean(axis),
        method="percentile",
        rng=1,
    )
    found = intervals(values, sample, 0)
    np.testing.assert_allclose(found[:, 0], expected.confidence_interval, atol=0.01)
    assert (found == intervals(values, sample, 0)).all() and (found != intervals(values, sample, 1)).all()


def test_p_values_are_those_of_all_swaps():
    differences = np.c_[np.random.default_rng(0).normal(0.5, size=(10, 2)), np.zeros(10)]
    sample = weighted_sample(["a"] * 3 + ["b"] * 7, {"a": 1, "b": 1})
    swaps = np.array(list(itertools.product([1, -1], repeat=10)))
    totals = abs(swaps @ (differences * sample.weights[:, None]))
    np.testing.assert_allclose(p_values(differences, sample, 0), (totals >= totals[0] - 1e-12).mean(0), atol=0.015)


def test_a_journal_computes_each_result_once(tmp_path):
    asked = []

    def compute(words):
        asked.append(words)
        return [[word.upper(), None] for word in words]

    assert Journal(tmp_path / "j").results(["a", "b", "a"], str, compute) == [["A", None], ["B", None], ["A", None]]
    assert Journal(tmp_path / "j").results(["c", "b"], str, compute) == [["C", None], ["B", None]]
    assert asked == [["a", "b"], ["c"]]
    (tmp_path / "other").write_text("no database " * 100)
    with pytest.raises(InputError, match="other cannot be used"):
        Journal(tmp_path / "other")


def test_text_stays_text_in_tables():
    blocks = [[{"Name": "a|<b>[c](d)\x1b", "Value": "1 [0, 2]"}], [], "*so*"]
    assert markdown_document(blocks).splitlines()[2:] == [r"| a\|\<b\>[c\](d)\\x1b | 1 [0, 2] |", "", r"\*so\*"]
    assert as_terminal_text(blocks).splitlines() == [
        "Name                Value",
        r"a|<b>[c](d)\x1b  1 [0, 2]",
        "",
        "*so*",
    ]
