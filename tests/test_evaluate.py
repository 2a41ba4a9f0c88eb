"""`evisum evaluate`, with a small random BART in place of the pretrained one."""

import json
import shutil
from dataclasses import replace

import jax
import numpy as np
import pytest

from evisum import InputError, Summarizer, cli
from evisum.evaluation.first_window import truncate_to_first_window
from evisum.evaluation.probing import evidence_effects
from evisum.loading import load_model
from evisum.model import Choice
from evisum.paper_model import PaperModel
from evisum_core.nn.attention import mask_bias
from evisum_core.nn.bart import Bart
from evisum_core.nn.pretrained import read_architecture
from evisum_core.nn.weights import Blueprint
from evisum_core.rouge import KINDS, lead, mean_rouge, rouge
from evisum_core.selection import Chosen
from evisum_core.text import collapse_spaces, sentence_texts
from evisum_core.windows import split_windows
from tests.helpers import ARTICLE, generate_rows, small_pipeline, write_rows

ROWS = [row | {"publisher": "ab"[i > 0]} for i, row in enumerate(generate_rows(4, seed=5))]
SUMMARIES = [row["document"][-60:].strip() for row in ROWS]


@pytest.fixture(scope="module")
def loaded(selector_workdir):
    return Summarizer.load(selector_workdir)


@pytest.fixture
def evaluate(loaded, tmp_path, monkeypatch, capsys):
    """Runs the command on `ROWS`, and gives its results, or its error."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("evisum.evaluation.lineup.load_model", lambda *_: loaded.model)
    write_rows(tmp_path / "test.jsonl", ROWS)
    write_rows(tmp_path / "ours.jsonl", [{"id": r["id"], "summary": s} for r, s in zip(ROWS, SUMMARIES, strict=True)])

    def command(*arguments, form="json"):
        status = cli.main(["evaluate", ".", "--output=out", f"--format={form}", *map(str, arguments)])
        out, error = capsys.readouterr()
        return error if status else json.loads(out) if form == "json" else out

    return command


def saved(name):
    with open(f"out/predictions/{name}.jsonl") as file:
        return [json.loads(line) for line in file]


def by_name(results):
    return {system["name"]: system["measures"] for system in results["systems"]}


def test_a_model_and_its_baselines_are_what_summarize_gives(evaluate, loaded, selector_workdir):
    shutil.copytree(selector_workdir, "m")
    found = by_name(evaluate("--model=m", "--sentences=4", "--probe-rows=2"))
    assert list(found) == ["m", "m top-3", "bart-full", "bart-lead", "lead-3", "random-3", "oracle-3"]
    documents, references = [row["document"] for row in ROWS], [row["summary"] for row in ROWS]
    expected = {
        "m": [result.summary for result in loaded(documents, sentences=4)],
        "m top-3": [result.summary for result in loaded(documents, sentences=3, extractive=True)],
        "bart-lead": [result.summary for result in loaded([lead(text, 4) for text in documents], budget=1)],
        "lead-3": list(map(lead, documents)),
    }
    for name, summaries in expected.items():
        assert [row["summary"] for row in saved(name.replace(" ", "-"))] == summaries
        assert {kind: found[name][kind]["mean"] for kind in KINDS} == pytest.approx(mean_rouge(summaries, references))
    assert found["oracle-3"]["rouge2"]["mean"] > 85 > found["random-3"]["rouge2"]["mean"]
    assert [name for name in found if found[name]["sufficiency"]["documents"] == 2] == ["m", "bart-lead"]


@pytest.mark.parametrize("text", [ARTICLE, "A title.\n\n" + "no  stop " * 900], ids=len)
def test_full_text_bart_is_cut_to_its_window(evaluate, loaded, tmp_path, text):
    write_rows(tmp_path / "test.jsonl", [{"document": text, "summary": "A train."}])
    found = by_name(evaluate("--extractive", "--baselines", "bart-full"))
    (row,) = saved("bart-full")
    read = text[: row["evidence"][-1]["end"]]
    replayed = loaded(read, budget=1)
    assert 0.8 < len(loaded.model.tokenizer.encode(read)) / loaded.model.layout.max_tokens < 1
    assert (row["summary"], replayed.warnings) == (replayed.summary, [])
    assert found["bart-full"]["read"]["mean"] == pytest.approx(100 * len(read) / len(text), abs=1)


@pytest.mark.parametrize("text", [ARTICLE, "no  stop " * 900 + "ends. Next."], ids=len)
def test_the_first_window_is_what_training_reads(evaluate, loaded, tmp_path, text):
    model, prefix = loaded.model, truncate_to_first_window(text, loaded.model)
    tokens, prefix_tokens = (model.tokenizer.encode_sentences(sentence_texts(x)) for x in (text, prefix))
    assert prefix_tokens == next(split_windows(tokens, model.layout)).sentences != tokens
    write_rows(tmp_path / "test.jsonl", [{"document": text, "summary": "A train."}])
    for options, expected in [((), text), (["--first-window"], prefix)]:
        evaluate("--extractive", "--budget=1", "--baselines", *options)
        assert collapse_spaces(saved("default")[0]["summary"]) == collapse_spaces(expected)


def test_a_selectors_search_can_be_overridden(loaded, selector_workdir):
    model = load_model(selector_workdir, "float32", None, {"decode.beams": "1", "decode.length_penalty": "3"})
    expected = replace(loaded.model.abstractor._generator.settings, beams=1, length_penalty=3.0)
    assert model.abstractor._generator.settings == expected
    with pytest.raises(InputError, match="decode.max_length=9999 exceeds the .* positions"):
        load_model(selector_workdir, "float32", None, {"decode.max_length": "9999"})


def test_a_run_resumes_and_a_changed_model_starts_again(evaluate, loaded, selector_workdir, monkeypatch):
    shutil.copytree(selector_workdir, "m")
    arguments, scored, score = ["--model=m", "--extractive", "--sentences=2"], [], loaded.model.score

    def interrupted_once(*inputs):
        scored.append(inputs)
        if len(scored) == 3:
            raise KeyboardInterrupt
        return score(*inputs)

    monkeypatch.setattr("evisum.evaluation.run.CHUNK_DOCUMENTS", 2)
    monkeypatch.setattr(loaded.model, "score", interrupted_once)
    assert evaluate(*arguments) == ""
    resumed = evaluate(*arguments)
    assert evaluate(*arguments) == resumed and len(scored) == 5
    with open("m/evisum.json", "a") as manifest:
        manifest.write("\n")
    assert evaluate(*arguments) == resumed and len(scored) == 9


def test_weights_differences_and_the_three_outputs(evaluate, tmp_path):
    arguments = ["--predictions=ours.jsonl", "--baselines", "lead", "--mix=a=3,b=1"]
    results = evaluate(*arguments)
    weights = np.array([0.75, *[0.25 / 3] * 3])
    ours = weights @ [rouge(summary, row["summary"])["rouge1"] for summary, row in zip(SUMMARIES, ROWS, strict=True)]
    theirs = weights @ [rouge(lead(row["document"]), row["summary"])["rouge1"] for row in ROWS]
    (pair,) = results["comparisons"]
    assert by_name(results)["ours.jsonl"]["rouge1"]["mean"] == pytest.approx(ours)
    assert (pair["against"], pair["differences"]["rouge1"]["mean"]) == ("lead-3", pytest.approx(ours - theirs))
    assert json.loads((tmp_path / "out/results.json").read_text()) == results
    assert evaluate(*arguments, form="markdown") == (tmp_path / "out/results.md").read_text()
    text = collapse_spaces(evaluate(*arguments, form="text"))
    assert all(part in text for part in (f"ours.jsonl {ours:.2f} [", "1 a as 75.0%", "F1 by rouge-score", "Porter"))
    assert "length-limited recall" in evaluate(*arguments, "--limited-recall", form="text")


def test_every_form_of_predictions_scores_alike(evaluate, tmp_path):
    pairs = list(zip(ROWS, SUMMARIES, strict=True))
    (tmp_path / "lines.txt").write_bytes("\r\n".join([*SUMMARIES, "", ""]).encode("utf-16"))
    write_rows(tmp_path / "beside.jsonl", [row | {"prediction": summary} for row, summary in reversed(pairs)])
    write_rows(tmp_path / "bare.jsonl", [{"summary": summary.replace(". ", ".<q>")} for summary in SUMMARIES])
    files = [f"--predictions={name}" for name in ("ours.jsonl", "lines.txt", "beside.jsonl", "bare.jsonl")]
    first, *others = by_name(evaluate(*files, "--rows=3", "--baselines")).values()
    assert [measures["rouge1"] for measures in others] == [pytest.approx(first["rouge1"])] * 3


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([{"id": "row-0", "summary": "x"}], "no prediction for 3 of the documents, such as 'row-1'"),
        ([{"id": "row-1", "summary": "x"}] * 4, "the id 'row-1' 4 times"),
        (ROWS * 2, "the id 'row-0' 2 times"),
        ([{"id": number, "summary": "x"} for number in range(4)], "counts its ids from 0"),
        ([{"summary": "x"}] * 5, "5 summaries without ids, for 4 documents"),
        ([{"summary": "x"}, *ROWS[1:]], '"id" in only 3 of its 4'),
        ([{"output": "x"}], 'line 1: no text as "summary"'),
        ([row | {"document": "Another."} for row in ROWS], "another text than the data"),
    ],
)
def test_predictions_that_do_not_match_are_refused(evaluate, tmp_path, rows, cause):
    write_rows(tmp_path / "bad.jsonl", rows)
    assert cause in evaluate("--predictions=bad.jsonl")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("argument", "cause"),
    [
        ("--mix=a=1", "is one of a, b"),
        ("--mix=a=1,b=0", "share above 0"),
        ("--mix=a=1,b=1 --group-by=source", "4 of the rows lack"),
        ("--output=.", "holds other files"),
        ("--predictions=ours.jsonl", "same name"),
        ("--step=3", "needs a trained --model"),
        ("--first-window", "act on a --model"),
        ("--config.decode.beams=2", "act on a --model"),
        ("--config.data.oracle=rouge_l", "data.oracle cannot be set here"),
        ("--split=dev", "has no dev.jsonl"),
    ],
)
def test_bad_options_are_named(evaluate, argument, cause):
    assert cause in evaluate("--predictions=ours.jsonl", *argument.split())


def test_each_set_of_arguments_has_its_own_folder(evaluate, tmp_path):
    for more in (["--rows=2"], [], ["--format=json"]):
        assert cli.main(["evaluate", "test.jsonl", "--predictions=ours.jsonl", *more]) == 0
    assert sorted(json.loads(path.read_text())["documents"] for path in tmp_path.glob("evaluations/*/*.json")) == [2, 4]


def test_saved_predictions_read_back_and_are_not_overwritten_while_read(evaluate):
    before = by_name(evaluate("--predictions=ours.jsonl"))["lead-3"]
    again = "--predictions=out/predictions/lead-3.jsonl"
    assert "would be written again" in evaluate(again)
    (after,) = by_name(evaluate(again, "--baselines")).values()
    assert after["rougeLsum"] == pytest.approx(before["rougeLsum"])


def test_sufficiency_and_comprehensiveness_are_those_of_teacher_forcing(loaded):
    bart, sentences, summary = (
        loaded.model.abstractor,
        ["A dog ran.", "It rained.", "Cats slept.", "So."],
        "A dog slept.",
    )
    model = Blueprint(lambda rngs: Bart(read_architecture(bart.checkpoint, "bart"), "float32", rngs))(bart._weights())
    settings, tokenizer = bart._generator.settings, bart.tokenizer
    target = np.array([settings.start, settings.forced_first, *tokenizer.encode(summary)])

    def log_probability(*indices):
        ids = np.array([[tokenizer.bos, *tokenizer.encode(" ".join(sentences[i] for i in indices)), tokenizer.eos]])
        bias = mask_bias(np.ones_like(ids, bool))
        logits = jax.jit(lambda: model.logits(target[None, :-1], model.encoder(ids, bias), bias))()[0]
        return np.asarray(jax.nn.log_softmax(logits))[np.arange(1, len(target) - 1), target[2:]].mean()

    choices = [Choice(sentences, Chosen(indices), None) for indices in ([0, 2], range(4), [1])]
    effects = evidence_effects(loaded.model, choices, [summary, summary, ""])
    expected = log_probability(0, 1, 2, 3) - np.array([log_probability(0, 2), log_probability(1, 3)])
    np.testing.assert_allclose(effects, [expected, [np.nan] * 2, [np.nan] * 2], atol=1e-4)
    assert abs(expected).min() > 1e-3


@pytest.mark.parametrize("name", ["esca", "ease,token"])
def test_the_papers_models_are_probed_on_what_they_may_read(name, monkeypatch):
    """Other text outside the evidence changes the whole and the rest, and not the evidence's own probability."""
    monkeypatch.setattr("evisum.paper_model.load_trained", lambda *_: small_pipeline(name))
    model = PaperModel(None, None, None, "float32")
    texts = [["A dog ran.", f"It is {digit}", "Cats slept."] for digit in "78"]
    lengths = [list(map(len, model.tokenizer.encode_sentences(text))) for text in texts]
    assert lengths[0] == lengths[1]
    flags = [(np.arange(length) > 0) & (index != 1) for index, length in enumerate(lengths[0])]
    choices = [Choice(text, Chosen([0, 2], flags if model.rule.of_tokens else None), np.ones(3)) for text in texts]
    only = model.log_probabilities(choices, ["A dog."] * 2)
    whole = model.log_probabilities([choice._replace(evidence=Chosen(range(3))) for choice in choices], ["A dog."] * 2)
    assert only[0] == pytest.approx(only[1], abs=1e-6) and abs(whole[0] - whole[1]) > 1e-5
    effects = np.array(evidence_effects(model, choices, ["A dog."] * 2))
    np.testing.assert_allclose(effects[:, 0], np.subtract(whole, only), atol=1e-5)
    assert np.isfinite(effects).all()
