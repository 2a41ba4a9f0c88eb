"""Many documents: order, bad rows, and jobs that stop."""

import itertools
import json

import pytest
from filelock import FileLock

from evisum import InputError, output, read_documents
from tests.helpers import ARTICLE, CASES, case, generate_rows, write_rows


@pytest.fixture
def job(command, tmp_path, monkeypatch):
    """Runs a job over seven rows, of which the third is bad. It can stop in the middle of a write."""
    monkeypatch.setattr("evisum.summarizer._STREAMED", 2)
    rows = list(generate_rows(7, seed=0))
    rows[2]["document"] = ""
    write_rows(tmp_path / "rows.jsonl", rows)

    def run(*arguments, stop_at=None):
        writes, append = itertools.count(), output._append

        def tearing(file, data):
            if next(writes) == stop_at:
                append(file, data[: len(data) // 2])
                raise KeyboardInterrupt
            append(file, data)

        with monkeypatch.context() as patch:
            patch.setattr(output, "_append", tearing)
            return command(tmp_path, "--extractive", "--output", tmp_path / "out.txt", *arguments)

    return run


@pytest.mark.parametrize("form", ["text", "json"])
@pytest.mark.parametrize("stop_at", [0, 1, 2, 4, 12, 19])
def test_an_interrupted_job_continues(job, command, summarizer, tmp_path, monkeypatch, form, stop_at):
    status, whole, errors = command(tmp_path / "rows.jsonl", "--extractive", "--format", form)
    assert job("--format", form, stop_at=stop_at)[0] == 130
    seen, encode = [], summarizer.model.encode
    monkeypatch.setattr(summarizer.model, "encode", lambda sentences: seen.append(1) or encode(sentences))
    assert job("--format", form) == (status, "", errors) and status == 1
    assert (tmp_path / "out.txt").read_text() == whole
    assert len(seen) == {0: 6, 1: 6, 2: 6, 4: 5, 12: 3, 19: 1}[stop_at]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out.txt", "rows.jsonl"]


@pytest.mark.parametrize("change", ["options", "input", "output", "replaced", "appended", "finished", "running"])
def test_a_file_that_is_not_the_jobs_own_is_left_alone(job, tmp_path, change):
    out, rows = tmp_path / "out.txt", tmp_path / "rows.jsonl"
    job(stop_at=None if change == "finished" else 12)
    if change == "input":
        rows.write_text(rows.read_text().replace("Officials", "Workers", 1))
    if edited := {"output": str.upper, "replaced": lambda _: "My notes.", "appended": lambda x: x + "Mine."}.get(
        change
    ):
        out.write_text(edited(out.read_text()))
    before = out.read_bytes()
    with FileLock(tmp_path / (".out.txt.evisum-lock" if change == "running" else ".other")):
        status, _, errors = job(*["--sentences", 1] * (change == "options"))
    causes = {"options": "other options", "finished": "not overwritten", "running": "another job"}
    assert status == 1 and causes.get(change, "has changed") in errors
    assert out.read_bytes() == before


def test_a_control_that_does_not_fit_one_row_does_not_stop_the_rest(command, tmp_path):
    write_rows(tmp_path / "rows.jsonl", [{"id": "short", "text": "One."}, {"id": "long", "text": ARTICLE}])
    status, out, errors = command(tmp_path / "rows.jsonl", "--pin", 4, "--format", "json")
    assert (status, json.loads(out)["id"]) == (1, "long") and "document short: there is no sentence 4" in errors


def test_a_stream_is_lazy_and_gives_errors_in_place(summarizer):
    endless = itertools.cycle(["The dam was sold.", " "])
    good, bad = itertools.islice(summarizer.stream(endless, extractive=True), 2)
    assert good.summary == "The dam was sold." and isinstance(bad, InputError) and "text 1 is empty" in str(bad)
    outcomes = summarizer.stream(read_documents(str(CASES / "rows.jsonl")), extractive=True)
    assert [getattr(outcome, "id", None) for outcome in outcomes] == ["b", None, "no-summary", None, "a"]


def test_a_summary_does_not_depend_on_its_batch_mates(summarizer):
    texts = [case("clean.txt"), ARTICLE[:700], case("one_sentence.txt")]
    assert [result.summary for result in summarizer(texts)] == [summarizer(text).summary for text in texts]
