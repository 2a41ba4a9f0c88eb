import math
from itertools import combinations

import numpy as np
import pytest

from evisum import Summarizer
from evisum_core.data.rows import read_pairs
from evisum_core.rouge import mean_rouge
from evisum_core.scores import Thresholds
from evisum_core.text import sentence_texts
from experiments import control_sets, esca_figure2, esca_table3, esca_table4
from experiments.pacsum import pacsum_scores
from experiments.sentence_vectors import mutual_overlap, similarity_to_rest, term_counts
from tests.helpers import ARTICLE, CASES, REFERENCES, assert_close, case, selector_arguments, write_rows

ROWS = [
    {"id": 7, "document": ARTICLE, "summary": "A train runs.\nIt is late."},
    {"id": "short", "document": "Rain fell. The wall held.", "summary": "Rain."},
]


def table_rows(markdown):
    header, _, *lines = ([cell.strip() for cell in line.strip("|").split("|")] for line in markdown.splitlines())
    return [dict(zip(header, line, strict=True)) for line in lines]


def test_pacsum_is_its_formula():
    rng, words = np.random.default_rng(0), ["dam", "bridg", "town", "river", "wall", "mayor", "rain"]
    bags = [rng.choice(words, 4).tolist() for _ in range(9)]
    idf = {w: math.log((9 - (n := sum(w in bag for bag in bags)) + 0.5) / (n + 0.5)) for w in words}
    s = [[sum(a.count(w) * b.count(w) * idf[w] ** 2 for w in words) if a is not b else 1 for b in bags] for a in bags]
    expected = np.array([sum(s[i][j] - np.min(s) for j in range(i + 1, 9)) for i in range(9)])
    sentences = [f"The {' of '.join(bag).replace('bridg', 'Bridges')} in 1990." for bag in bags]
    assert_close(pacsum_scores(sentences), expected)


def test_word_measures():
    counts = term_counts(["Dams and rivers.", "The dam.", "A river wall.", "So."])
    assert mutual_overlap(counts[:3]) == pytest.approx((0.5**0.5 + 0.5 + 0) / 3)
    assert similarity_to_rest(counts) == pytest.approx([2 / 6**0.5, 1 / 6**0.5, 1 / 10**0.5, 0])


def test_the_novelty_set_adds_three_late_sentences(tmp_path, capsys):
    write_rows(source := tmp_path / "rows.jsonl", ROWS)
    assert control_sets.main(["novelty", str(source), str(tmp_path / "added.jsonl.gz")]) == 0
    assert "skipped 1" in capsys.readouterr().err
    (row,) = read_pairs(tmp_path / "added.jsonl.gz")
    late, lines = sentence_texts(ARTICLE)[5:], row.summary.splitlines()
    scores = pacsum_scores(late)
    best = max(combinations(range(len(late)), 3), key=lambda picks: scores[list(picks)].sum())
    assert (row.id, row.document, lines) == (7, ARTICLE, ["A train runs.", "It is late.", *(late[i] for i in best)])
    assert control_sets.novel_sentences(row, visible=lambda sentences: 7) == late[:2]
    assert control_sets.main(["novelty", str(source), str(tmp_path / "only.jsonl"), "--replace"]) == 0
    assert next(read_pairs(tmp_path / "only.jsonl")).summary.splitlines() == lines[2:]
    assert control_sets.main(["novelty", str(source), str(source)]) == 1
    assert len(list(read_pairs(source))) == 2


@pytest.mark.parametrize(
    ("titles", "message"),
    [
        ([{"id": "7", "title": "Night\ntrain"}, {"id": "short", "title": None}], "skipped 1 without a title"),
        ([{"id": 8, "title": "Other"}], "is without a title"),
        ([{"id": 7, "headline": "Other"}], 'line 1: it needs "id" and "title"'),
        ([{"id": 7, "title": "One"}, {"id": 7, "title": "Two"}], "line 2: the id 7 has another title"),
    ],
)
def test_the_relevance_set_adds_titles(tmp_path, capsys, titles, message):
    source, named, output = (tmp_path / f"{name}.jsonl" for name in ("rows", "titles", "out"))
    write_rows(source, ROWS)
    write_rows(named, titles)
    status = control_sets.main(["relevance", str(source), str(output), "--titles", str(named)])
    assert message in capsys.readouterr().err
    assert (status == 0) == output.exists() == ("skipped" in message)
    if status == 0:
        assert [row.summary for row in read_pairs(output)] == ["A train runs.\nIt is late.\nNight train"]


@pytest.mark.slow
def test_table_3_has_every_ablation(corpus, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(esca_table3, "SEEDS", 2)
    assert esca_table3.main(selector_arguments(corpus, tmp_path, steps=30)) == 0
    rows = table_rows(capsys.readouterr().out)
    assert len(rows) == len(list(tmp_path.iterdir())) == 8
    at_three, at_six = ([float(row["ROUGE-1"].split()[0]) for row in half] for half in (rows[:4], rows[4:]))
    assert min(at_three) > max(at_six)  # Each has learned the two sentences of news.


def test_table_4_reports_what_the_summarizer_gives(corpus, selector_workdir, capsys):
    data = str(corpus / "validation.jsonl")
    arguments = ["--novelty-set", data, "--relevance-set", data, "--model", str(selector_workdir), "--extractive"]
    assert esca_table4.main([*arguments, "--judge", "words"]) == 0
    rows = table_rows(capsys.readouterr().out)
    assert [row["Threshold"] for row in rows] == ["0", "0.3", "0.4", "0.5", "0", "0.3", "0.5", "0.7"]
    assert rows[0]["Cells masked"] == rows[0]["Evidence changed"] == "0%" != rows[-1]["Evidence changed"]
    _, documents, references = zip(*read_pairs(corpus / "validation.jsonl"), strict=True)
    results = Summarizer.load(selector_workdir)(documents, relevance=0.7, extractive=True)
    assert rows[-1]["ROUGE-2"] == f"{mean_rouge([result.summary for result in results], references)['rouge2']:.2f}"

    assert esca_table4.main([*arguments, "--quantiles", "--judge", str(REFERENCES / "bert")]) == 0
    quartiles = table_rows(capsys.readouterr().out)
    assert quartiles[0]["ROUGE-1"] == rows[0]["ROUGE-1"] and quartiles[0]["Overlap"] != rows[0]["Overlap"]
    assert [int(row["Cells masked"][:-1]) for row in quartiles] == pytest.approx([0, 25, 50, 75] * 2, abs=6)


def test_figure_2_draws_the_matrix_and_its_masks(selector_workdir, tmp_path):
    arguments = [str(CASES / "clean.txt"), str(tmp_path / "figure.png"), "--model", str(selector_workdir)]
    assert esca_figure2.main([*arguments, "--matrix", "2"]) == 1
    assert esca_figure2.main(arguments) == 0
    assert (tmp_path / "figure.png").read_bytes().startswith(b"\x89PNG")
    matrix = Summarizer.load(selector_workdir)(case("clean.txt"), novelty=0.5, relevance=0.5, extractive=True).matrices[
        1
    ]
    drawn = [panel.images[0].get_array() for panel in esca_figure2.heat_maps(matrix, Thresholds(0.5, 0.5)).axes[:3]]
    for cells, kept in zip(drawn, (True, matrix.novelty_mask, matrix.relevance_mask), strict=True):
        assert_close(cells.filled(0), matrix.q * kept)
