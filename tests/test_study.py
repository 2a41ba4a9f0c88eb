"""`evisum study`. The sheets are filled by rules, which stand in for raters."""

import csv
import json
import random
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from evisum import cli
from evisum.study.sheets import read_sheet, write_sheet
from tests.helpers import generate_rows, write_rows

SYSTEMS = {"first.jsonl": "Good", "second.jsonl": "Fair", "third.jsonl": "Poor"}
FILES = [f"--predictions={name}" for name in SYSTEMS]


@pytest.fixture
def study(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_rows(Path("test.jsonl"), generate_rows(12, seed=0))
    for name, word in SYSTEMS.items():
        write_rows(Path(name), [{"summary": f"{word} {row} .\nEnd ."} for row in range(12)])

    def command(*arguments):
        status = cli.main(["study", *arguments])
        out, error = capsys.readouterr()
        return error if status else json.loads(out) if "--format=json" in arguments else out

    return command


def sheets(folder="s"):
    return sorted(Path(folder, "sheets").glob("*.csv"))


def rows_of(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def fill(path, answer, encoding="utf-8", delimiter=","):
    """Saves the sheet with its rows and columns in another order."""
    rows = [row | answer(row) for row in rows_of(path)]
    with open(path, "w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, sorted(rows[0]), delimiter=delimiter)
        writer.writeheader()
        writer.writerows([*reversed(rows), {}])


def test_sheets_are_blinded_shuffled_and_seeded(study):
    for folder, seed in (("s", 0), ("same", 0), ("other", 1)):
        study("ranking", ".", *FILES, "--reference", "--documents=9", f"--seed={seed}", f"--output={folder}")
    assert [rows_of(path) for path in sheets()] == [rows_of(path) for path in sheets("same")]
    assert rows_of(sheets()[0]) != rows_of(sheets("other")[0])
    orders = [[row["document"] for row in rows_of(path)] for path in sheets()]
    assert len(orders) == 3 and orders[0] != orders[1] and sorted(orders[0]) == sorted(orders[1])
    first_shown = {row["summary A"].split()[0] for path in sheets() for row in rows_of(path)}
    assert first_shown == {*SYSTEMS.values(), "Officials"}
    assert not any(re.search(r"jsonl|row-\d|reference| \.", path.read_text()) for path in sheets())
    study("rating", ".", *FILES, "--delimiter=;", "--output=semicolons")
    assert sheets("semicolons")[0].read_text("utf-8-sig").startswith('"item";"document";')
    assert "gives the references" in study("rating", ".", "--predictions=test.jsonl", "--output=none")
    assert "exists" in study("ranking", ".", *FILES, "--output=s")
    assert "nothing in s has been filled" in study("score", "s")


def test_ratings_get_a_z_test_from_sheets_as_spreadsheets_save_them(study):
    study("rating", ".", *FILES[:2], "--output=s")
    rng, given = random.Random(0), np.zeros((2, 12))

    def rate(row):
        word, document = re.match(r"(\w+) (\d+)", row["summary"]).groups()
        rating = rng.randint(2, 5) - (word == "Fair")
        given[int(word == "Fair"), int(document)] += rating / 3
        return {"consistency": rng.choice(["{}", "{},0", " {}.00"]).format(rating)}

    for path, form in zip(sheets(), [("utf-8-sig", ","), ("cp1252", ";"), ("utf-16", "\t")], strict=True):
        fill(path, rate, *form)
    found = study("score", "s", "--format=json")
    consistency, differences = found["criteria"]["consistency"], given[0] - given[1]
    assert list(consistency["scores"].values()) == pytest.approx(given.mean(1))
    assert consistency["comparisons"][0]["p"] == pytest.approx(
        2 * stats.norm.sf(differences.mean() / stats.sem(differences))
    )
    assert (found["judgements"], found["missing"], found["level"]) == (72, 72, 0.01)
    assert set(found["criteria"]["relevance"]["scores"].values()) == {None}
    assert "72 are missing" in study("score", "s", "--format=markdown")


def test_a_ranking_is_the_share_best_less_the_share_worst(study):
    study("ranking", ".", *FILES, "--criteria", "fluency", "--raters=1", "--output=s")

    def rank(row):
        letters = {row[f"summary {letter}"].split()[0]: letter for letter in "ABC"}
        best = "Fair" if int(re.search(r"\d+", row["summary A"])[0]) < 3 else "Good"
        return {"fluency best": letters[best].lower(), "fluency worst": f"Summary {letters['Poor']}"}

    fill(sheets()[0], rank)
    found = study("score", "s", "--format=json")["criteria"]["fluency"]
    assert list(found["scores"].values()) == [0.75, 0.25, -1]
    assert found["comparisons"][0]["p"] == pytest.approx(stats.ttest_rel([0] * 3 + [1] * 9, [1] * 3 + [0] * 9).pvalue)
    assert [pair["significant"] for pair in found["comparisons"]] == [False, True, True]


def test_questions_are_asked_answered_and_marked(study):
    study("questions", ".", "--documents=6", "--output=q.csv")
    assert "no questions yet" in study("qa", ".", *FILES, "--questions=q.csv", "--output=s")
    fill("q.csv", lambda _: {"question 1": "Who?", "answer 1": "Hidden", "question 2": "How cold?", "answer 2": "-5"})
    study("qa", ".", *FILES, "--questions=q.csv", "--raters=2", "--output=s")
    asked = [[(*row["summary"].split()[:2], row["question"]) for row in rows_of(path)] for path in sheets()]
    assert all(len({task[1:] for task in sheet}) == len(sheet) == 12 for sheet in asked)  # One summary of a document.
    assert list(Counter(task for sheet in asked for task in sheet).values()) == [2] * 36
    assert not any("Hidden" in path.read_text() for path in sheets())
    assert "evisum study mark" in study("score", "s")
    for number, returned in enumerate([sheets()[:4], sheets()[4:]], 1):
        for path in returned:
            fill(path, lambda row: {"answer": "=" + row["summary"].split()[0]})
        assert f"marks-{number}.csv" in study("mark", "s")
        marks = {"'=Good": "1", "'=Fair": "0,5", "'=Poor": "0"}
        fill(f"s/marks-{number}.csv", lambda row, marks=marks: {"mark": marks[row["answer"]]}, delimiter=";")
    assert "no sheet of s has a new answer" in study("mark", "s")
    found = study("score", "s", "--format=json")
    assert (found["judgements"], found["criteria"]["qa"]["comparisons"][0]["p"]) == (72, stats.binomtest(6, 6).pvalue)
    assert list(study("score", "s", "--format=json")["criteria"]["qa"]["scores"].values()) == [100, 50, 0]


@pytest.mark.parametrize(
    ("kind", "cells", "cause"),
    [
        ("rating", {"relevance": "6"}, "rater-1.csv, row 2: \"relevance\" is '6'"),
        ("rating", {"relevance": "4", "item": "lost"}, "'lost' is not of this study"),
        ("ranking", {"novelty best": "A", "novelty worst": "A"}, "must be two of A, B, C"),
        ("ranking", {"novelty best": "A"}, "must be two of A, B, C"),
    ],
)
def test_a_bad_cell_is_named(study, kind, cells, cause):
    study(kind, ".", *FILES, "--output=s")
    fill(sheets()[0], lambda _: cells)
    assert cause in study("score", "s")


def test_a_copied_sheet_or_a_workbook_is_not_passed_over(study):
    study("rating", ".", *FILES, "--output=s")
    fill(sheets()[0], lambda _: {"relevance": "4"})
    Path("s/sheets/copy.csv").write_bytes(sheets()[0].read_bytes())
    assert "already answered in s/sheets/copy.csv" in study("score", "s")
    Path("s/sheets/copy.csv").rename("s/sheets/rater-2.xlsx")
    assert "save it as CSV" in study("score", "s")


def test_no_cell_is_a_formula_or_too_long_and_text_reads_back(tmp_path):
    texts = ["=1+1", "+1", "-1", "@SUM(A1)", "＝1", 'a;=1, "b";"=2', "'tis", "é😀"]
    rows = [{"item": "i", "text": f"\t\r {text}", "long": "x" * 15_999 + " =1" * 9_000} for text in texts]
    write_sheet(tmp_path / "a.csv", rows, ",")
    for delimiter in ",;":
        with open(tmp_path / "a.csv", encoding="utf-8-sig", newline="") as file:
            cells = [cell for row in csv.reader(file, delimiter=delimiter) for cell in row]
        assert not any(cell.lstrip().startswith(tuple("=+-@＝")) for cell in cells)
    assert max(len(cell) for row in rows_of(tmp_path / "a.csv") for cell in row.values()) < 16_400
    assert (tmp_path / "a.csv").read_text().count("=") == 8 * 9_000 + 3
    assert [line.cells["text"] for line in read_sheet(tmp_path / "a.csv", ["text"])] == texts
