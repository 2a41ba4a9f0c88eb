"""The default model's whole path, with a small random BART in place of the pretrained one."""

import io
import json
import subprocess
import sys

import numpy as np
import pytest
from jax.nn import sigmoid
from safetensors.numpy import load_file

from evisum import InputError, cli
from evisum.length import part_groups, usual_evidence
from evisum.selector import Scorer
from evisum.selector_model import DEFAULT_SELECTOR, SELECTOR_WEIGHTS
from evisum_core.passages import passages
from evisum_core.text import collapse_spaces
from evisum_core.training.workdir import read_manifest
from experiments import ship_selector
from tests.helpers import ARTICLE, CASES, ROOT, assert_close, case, read_metrics

CLEAN = str(CASES / "clean.txt")


@pytest.fixture(scope="module")
def workdir(selector_workdir):
    return selector_workdir


def test_the_selector_learns(workdir):
    first, *_, last = read_metrics(workdir)
    assert last["extractor_loss"] < first["extractor_loss"] / 2
    assert all(last[term] < first[term] - 0.02 for term in ("relevance_loss", "novelty_loss"))
    assert last["validation/extract_rouge1"] > last["validation/lead3_rouge1"] + 10


def test_the_shipped_selector_fits_its_manifest_and_is_small():
    shapes = Scorer(read_manifest(DEFAULT_SELECTOR)).blueprint.shapes
    weights = load_file(DEFAULT_SELECTOR / SELECTOR_WEIGHTS)
    assert {name: value.shape for name, value in weights.items()} == {name: s.shape for name, s in shapes.items()}
    assert (DEFAULT_SELECTOR / SELECTOR_WEIGHTS).stat().st_size < 8e6


def test_the_command_runs_a_shipped_selector_without_tensorflow(workdir, summarizer, tmp_path):
    ship_selector.ship(workdir, tmp_path)
    command = [sys.executable, "-X", "importtime", "-m", "evisum", "summarize", "--model", tmp_path, "--format", "json"]
    run = subprocess.run(command, input=case("clean.txt").encode(), cwd=ROOT, capture_output=True, check=True)
    assert json.loads(run.stdout) == summarizer(case("clean.txt")).to_dict() | {"id": "-"}
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.decode().splitlines()}
    assert "jax" in imported and not imported & {"tensorflow", "torch", "transformers", "seqio"}


@pytest.mark.parametrize("text", [case("clean.txt"), case("hard_wrapped_crlf.txt"), ARTICLE], ids=len)
def test_replay(summarizer, text):
    whole = summarizer(text, sentences=3)
    assert whole.parts == [list(whole.quotations)]
    assert whole.summary == summarizer(" ".join(whole.evidence_texts), budget=1).summary
    result = summarizer(text, budget=0.7)
    parts = [" ".join(result.quotations[index] for index in part) for part in result.parts]
    assert len(parts) > 1 and sum(result.parts, []) == list(result.quotations)
    assert result.summary == " ".join(replayed.summary for replayed in summarizer(parts, budget=1))
    assert result.summary != summarizer(text, sentences=2).summary


def test_each_part_of_long_evidence_replays(summarizer):
    bart = summarizer.model.abstractor
    parts = [bart.tokenizer.decode(sum(part.sentences, [])) for part in passages(ARTICLE, bart.tokenizer, bart.layout)]
    result = summarizer(ARTICLE, budget=1)
    assert min(map(len, parts)) > 0.4 * max(map(len, parts))
    assert " ".join(parts) == collapse_spaces(ARTICLE)
    assert result.summary == " ".join(summarizer(part, budget=1).summary for part in parts)
    assert f"in {len(parts)} parts" in result.warnings[0]


def test_a_result_describes_its_text(summarizer):
    clean, wrapped = summarizer([case("clean.txt"), case("hard_wrapped_crlf.txt")])
    assert (clean.id, wrapped.id, wrapped.summary) == (0, 1, clean.summary)
    assert list(map(collapse_spaces, wrapped.evidence_texts)) == clean.evidence_texts
    assert [(s.start, s.end) for s in clean.sentences if s.selected] == [(e.start, e.end) for e in clean.evidence]
    assert all(0 <= value <= 1 for s in clean.sentences for value in (s.informativeness, s.relevance, s.novelty))


def test_the_usual_evidence_grows_with_the_root_of_the_document(summarizer):
    sizes = [usual_evidence(1024, tokens, None) for tokens in (50, 3000, 4000, 81 * 1024)]
    assert sizes == [120, 120, 1024, 3 * 1024]
    assert [usual_evidence(1024, 10**6, words) for words in (50, 200)] == [120, 1024]
    assert [len(part_groups(1024, [2] * (tokens // 2))) for tokens in (1022, 1024, 4096, 36 * 1024)] == [1, 4, 8, 40]
    assert part_groups(1024, [5, 3000, 5]) == [[0], [1], [2]]
    result = summarizer(case("clean.txt")[:700], extractive=True)
    lengths = list(map(len, summarizer.model.tokenizer.encode_sentences(result.evidence_texts)))
    assert sum(lengths) >= 119 and (len(lengths) == 3 or sum(lengths) - max(lengths) < 120)
    assert "parts" in summarizer(ARTICLE).warnings[0]


def test_counts_are_exact(summarizer):
    for count in range(1, 21):
        result = summarizer(case("clean.txt"), sentences=count, extractive=True)
        assert result.summary.splitlines() == result.evidence_texts
        assert len(result.evidence) == min(count, 18)
    assert len(summarizer(case("clean.txt"), budget=0.5, extractive=True).evidence) == 9
    whole = summarizer(case("clean.txt"), budget=1, extractive=True)
    assert all(sentence.selected and sentence.score is None for sentence in whole.sentences)


def test_a_result_exposes_its_matrices(summarizer):
    result = summarizer(case("clean.txt"), novelty=0.4, relevance=0.4, extractive=True)
    assert [matrix.sentences.tolist() for matrix in result.matrices] == [list(range(9)), list(range(9, 18))]
    for m in result.matrices:
        shown = [result.sentences[index] for index in m.sentences]
        assert_close(sigmoid((m.informativeness + m.relevance)[:, None] + m.novelty + m.bias), m.q)
        assert np.array_equal(m.novelty_mask, sigmoid(m.novelty) >= 0.4) and not m.novelty_mask.all()
        assert m.relevance_mask.all(1).tolist() == [sentence.relevance >= 0.4 for sentence in shown]
        assert_close(10 * m.masked.mean(1), m.centrality)
        assert_close(
            np.array([(s.score, s.novelty) for s in shown]).T, np.stack([m.centrality, sigmoid(m.novelty).mean(1)])
        )


def test_thresholds_reorder_and_never_change_the_count(summarizer):
    plain = summarizer(case("clean.txt"), sentences=5, extractive=True)
    ranked = sorted((sentence.relevance for sentence in plain.sentences), reverse=True)
    for passing in (2, 5, 9):
        result = summarizer(case("clean.txt"), sentences=5, relevance=ranked[passing - 1], extractive=True)
        chosen = [sentence.relevance >= ranked[passing - 1] for sentence in result.sentences if sentence.selected]
        assert (len(chosen), sum(chosen)) == (5, min(passing, 5))
        assert any("the best 3 of the rest" in warning for warning in result.warnings) == (passing == 2)
    assert summarizer(case("clean.txt"), sentences=5, novelty=1, extractive=True).evidence == plain.evidence


def test_the_command_takes_thresholds_and_explains(command, summarizer):
    arguments = (CLEAN, "--extractive", "--novelty", 0.45, "--relevance", 0.5)
    result = summarizer(case("clean.txt"), novelty=0.45, relevance=0.5, extractive=True)
    assert result.evidence != summarizer(case("clean.txt"), extractive=True).evidence
    assert "matrices" not in json.loads(command(*arguments, "--format", "json")[1])
    explained = json.loads(command(*arguments, "--format", "json", "--explain")[1])
    assert explained == result.to_dict(explain=True) | {"id": CLEAN}
    assert explained["matrices"][1]["novelty_mask"] == result.matrices[1].novelty_mask.tolist()
    last, s = next(x for x in command(*arguments, "--explain")[1].splitlines() if "[17]" in x), result.sentences[17]
    assert last[8:].split()[:4] == [f"{x:.2f}" for x in (s.score, s.informativeness, s.relevance, s.novelty)]


def test_a_story_is_summarized_without_its_highlights(command, tmp_path):
    (tmp_path / "a.story").write_text("The dam was sold.\n\n@highlight\n\nDam sold\n")
    assert command(tmp_path / "a.story", "--extractive")[1] == "The dam was sold.\n"


def test_the_end_of_a_long_document_can_be_chosen(summarizer):
    news = "Officials closed the bridge on Monday."
    result = summarizer("Some like an old garden near a tunnel. " * 60 + news, sentences=3, extractive=True)
    assert len(result.sentences) == 61
    assert result.evidence_texts[-1] == news


def test_a_text_shorter_than_the_shortest_summary_is_its_own(summarizer):
    assert summarizer(" a\ntrain ").summary == "a train"


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (" \n", {}, "the text is empty"),
        (["Fine.", None], {}, "text 1 is NoneType"),
        (b"Bytes.", {}, "is bytes"),
        ("\ud800", {}, "broken character"),
        ("Fine.", {"budget": 30}, "at most 1"),
        ("Fine.", {"budget": float("nan")}, "at most 1"),
        ("Fine.", {"novelty": 1.5}, "novelty is a threshold from 0 to 1"),
        ("Fine.", {"relevance": "high"}, "relevance is a threshold from 0 to 1"),
        ("Fine.", {"relevance": 0.5, "budget": 1}, "nothing to steer"),
        ("Fine.", {"sentences": 0}, "at least 1"),
        ("Fine.", {"budget": 0.5, "sentences": 2}, "give one of them"),
    ],
)
def test_bad_arguments_are_named(summarizer, text, options, message):
    with pytest.raises(InputError, match=message):
        summarizer(text, **options)


def test_control_characters_do_not_reach_the_terminal(command, monkeypatch):
    text = case("clean.txt") + "The sign said \x1b[2J to all."
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    assert command("-", "--extractive", "--budget", 1)[1].endswith("The sign said \\x1b[2J to all.\n")


def test_bad_rows_are_named_and_the_rest_summarized(command):
    status, out, err = command(CASES / "rows.jsonl", "--format", "json", "--extractive")
    assert status == 1
    assert [json.loads(line)["id"] for line in out.splitlines()] == ["b", "no-summary", "a"]
    assert "line 3: the document is empty" in err and "line 5: not valid JSON" in err


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("missing.txt", None, "No such file"),
        ("empty.txt", b"", "is empty"),
        ("empty.jsonl", b"\n", "is empty"),
        ("image.png", b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "is not plain text"),
        ("paper.rtf", b"{\\rtf1 text}", ".rtf files are not read"),
    ],
)
def test_bad_files_are_named(command, tmp_path, name, content, message):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    status, out, err = command(tmp_path / name)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert name in err and message in err


def test_a_folder_that_is_no_workdir_is_named(tmp_path, capsys):
    assert cli.main(["summarize", CLEAN, "--model", str(tmp_path)]) == 1
    assert "is not a workdir" in capsys.readouterr().err


def test_a_closed_pipe_ends_the_command_quietly():
    script = "from evisum_core.errors import run_command; exit(run_command(lambda: print('x' * 10**6, flush=True)))"
    with subprocess.Popen(
        [sys.executable, "-c", script], cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as run:
        run.stdout.close()
        assert (run.stderr.read(), run.wait()) == (b"", 141)
