"""EASE's variants through their commands, and what can be done with a trained one."""

import json
import re
import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file

from ease_jax import export, train
from ease_jax.presets import PRESETS
from evisum import Summarizer, cli
from evisum_core.generation import checkpoint_settings
from evisum_core.nn.pretrained import read_weights
from evisum_core.training.config import load_config
from evisum_core.training.optimizers import learning_rate
from experiments import ease_figure3, ease_table3
from tests.helpers import CONFIG, REFERENCES, ROOT, generate_rows, read_metrics, training_arguments, wordpiece

TEXT = next(generate_rows(1, seed=9))["document"]
BART = REFERENCES / "bart"


def train_and_resume(corpus, workdir, variants, **settings):
    """The second part has the first's length of schedule, so that it compiles nothing."""
    arguments = training_arguments(corpus, workdir, f"tiny,{variants}", **{"train.steps": 60}, **settings)
    assert train.main([*arguments, "--config.train.validate_every=0"]) == 0
    whole = read_metrics(workdir)
    shutil.rmtree(workdir / "checkpoints/60")
    assert train.main([*arguments, "--config.train.validate_every=0"]) == 0
    assert read_metrics(workdir) == whole
    return whole


@pytest.fixture(scope="module")
def span_run(corpus, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("span")
    rows = train_and_resume(corpus, workdir, "span,shared,mask_embedding")
    assert rows[-1]["task_loss"] < rows[0]["task_loss"] / 2 and rows[-1]["lasso_loss"] > 0
    return workdir


def table(capsys):
    names, _, *rows = (line.strip("| ").split(" | ") for line in capsys.readouterr().out.splitlines())
    return [dict(zip(names, row, strict=True)) for row in rows]


def test_the_settings_are_the_papers():
    news, xsum = (load_config(PRESETS, ROOT / f"configs/{name}.py") for name in ("cnndm", "xsum"))
    rate = learning_rate(news.optimizer.abstractor, 20_000)
    np.testing.assert_allclose(rate(np.array([250, 500, 10_250, 20_000])), [1.5e-5, 3e-5, 1.5e-5, 0], atol=2e-9)
    assert news.model == xsum.model and (news.model.prior, news.model.beta, news.model.temperature) == (0.5, 5, 0.01)
    assert (news.model.extractor, news.model.abstractor) == ("facebook/bart-base", "facebook/bart-large")
    searches = [(c.train.steps, c.decode.beams, c.decode.length_penalty, c.decode.max_length) for c in (news, xsum)]
    assert searches == [(20_000, 4, 2, 142), (15_000, 6, 1, 62)]


def test_each_documented_row_is_a_config_of_its_own():
    section = (ROOT / "docs/experiments.md").read_text(encoding="utf-8").partition("### The paper's rows")[2]
    found = re.findall(r"`(\w+\.py):([\w,]+)`", section.partition("\n### ")[0])
    configs = {pair: load_config(PRESETS, ROOT / "configs" / pair[0], pair[1].split(",")).to_json() for pair in found}
    assert len(set(configs.values())) == len(configs) >= 13


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (f"--config={CONFIG}:sentence,span", "sentence and span exclude each other"),
        ("--config.model.prior=1", "strictly between 0 and 1"),
        ("--config.model.temperature=0", "must be above 0"),
        ("--config.model.masking=zero", "must be attention or embedding"),
        (f"--config.model.abstractor={REFERENCES / 'bert'}", "where bart is needed"),
        ("--config.model.shared_encoder=True --config.model.extractor=other", "a shared encoder is the abstractor's"),
    ],
)
def test_bad_settings_are_named(corpus, tmp_path, capsys, extra, message):
    assert train.main([*training_arguments(corpus, tmp_path), *re.split(" (?=--)", extra)]) == 1
    assert message in capsys.readouterr().err


@pytest.mark.slow
def test_a_bert_with_its_own_vocabulary_learns_the_oracle_token_by_token(corpus, tmp_path):
    bert = shutil.copytree(REFERENCES / "bert", tmp_path / "bert")
    (bert / "tokenizer.json").write_text(wordpiece(row["document"] for row in generate_rows(20, seed=0)).definition)
    settings = {"model.extractor": bert, "model.abstractor": BART, "model.supervision": 20}
    settings |= {"optimizer.extractor.learning_rate": 0.02}
    rows = train_and_resume(corpus, tmp_path / "run", "token,supervised", **settings)
    assert rows[-1]["oracle_loss"] < 0.8 * rows[0]["oracle_loss"]
    shutil.rmtree(bert)
    result = Summarizer.load(tmp_path / "run")(TEXT)
    assert result.summary and " ".join(result.evidence_texts).count("Officials") == 2


@pytest.mark.slow
def test_roberta_extracts_for_a_frozen_bart_which_exports_unchanged(corpus, tmp_path, capsys):
    settings = {"model.extractor": REFERENCES / "roberta", "model.abstractor": BART, "train.frozen": "abstractor/"}
    rows = train_and_resume(corpus, run := tmp_path / "run", "sentence,supervised", **settings)
    assert rows[-1]["logit_spread"] > rows[0]["logit_spread"] == 0
    assert len(Summarizer.load(run)(TEXT).evidence) == 3

    assert export.main([str(run), str(folder := tmp_path / "exported")]) == 0
    ours, theirs = (load_file(place / "model.safetensors") for place in (folder, BART))
    assert ours.keys() == theirs.keys() and all(np.array_equal(ours[key], theirs[key]) for key in ours)
    assert checkpoint_settings(str(folder)) == Summarizer.load(run).model._pipeline.search_settings
    assert export.main([str(run), str(folder)]) == 1 and "is not overwritten" in capsys.readouterr().err


@pytest.mark.slow
def test_a_trained_abstractor_exports_with_its_mask_embedding(span_run, tmp_path):
    from transformers import AutoConfig, AutoTokenizer, GenerationConfig

    assert export.main([str(span_run), folder := str(tmp_path / "exported")]) == 0
    model = Summarizer.load(span_run).model
    weights = {k.removeprefix("abstractor/"): x for k, x in model._weights().items() if k.startswith("abstractor/")}
    assert all(np.array_equal(value, weights[key]) for key, value in read_weights(folder, "bart", weights).items())
    stored = load_file(tmp_path / "exported/mask_embedding.safetensors")
    assert np.array_equal(stored["mask_embedding"], model._weights()["mask_embedding"])
    assert AutoConfig.from_pretrained(folder).d_model == 64 and GenerationConfig.from_pretrained(folder).num_beams == 4
    assert AutoTokenizer.from_pretrained(folder)(TEXT).input_ids == [0, *model.tokenizer.encode(TEXT), 2]


@pytest.mark.slow
def test_token_evidence_comes_through_the_same_interface(span_run, tmp_path, capsys):
    (file := tmp_path / "news.txt").write_text(TEXT)
    command = ["summarize", str(file), "--model", str(span_run)]
    assert cli.main([*command, "--format", "json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["summary"].startswith("Officials")
    assert 0.1 < sum(span["end"] - span["start"] for span in result["evidence"]) / len(TEXT) < 0.5
    for sentence in result["sentences"]:
        assert sentence["selected"] == any(
            sentence["start"] <= e["start"] < sentence["end"] for e in result["evidence"]
        )
    assert cli.main(command) == 0
    assert f"Evidence ({sum(s['selected'] for s in result['sentences'])} of " in capsys.readouterr().out

    summarizer = Summarizer.load(span_run)
    sentences = [TEXT[s["start"] : s["end"]] for s in result["sentences"]]
    assert summarizer(TEXT, budget=1, extractive=True).evidence_texts == sentences
    best = sorted(np.argsort([-s["score"] for s in result["sentences"]])[:2])
    assert summarizer(TEXT, sentences=2, extractive=True).evidence_texts == [sentences[index] for index in best]


@pytest.mark.slow
def test_table_3_and_figure_3(span_run, corpus, tmp_path, capsys):
    shared = [str(corpus / "validation.jsonl"), "--model", str(span_run)]
    assert ease_table3.main(shared) == 0
    rows = {row["Evidence"]: row for row in table(capsys)}
    assert list(rows) == ["top-pi", "lead-pi", "random-pi", "top-3", "lead-3", "random-3"]
    assert len({rows[f"{ranking}-pi"]["Tokens kept"] for ranking in ("top", "lead", "random")}) == 1
    assert float(rows["lead-pi"]["Span length"]) > 10 > 2 > float(rows["random-pi"]["Span length"])

    assert ease_figure3.main([*shared, str(tmp_path / "swept.svg"), "--budgets", "0.3", "1"]) == 0
    low, whole = table(capsys)
    assert low["ROUGE-2"] == rows["top-pi"]["ROUGE-2"] and whole["Tokens kept"] == "100%"
    assert "ROUGE-Lsum" in (tmp_path / "swept.svg").read_text(encoding="utf-8")
    short = ["--as-trained", "--config.decode.max_length=5"]
    assert ease_figure3.main([*shared, str(tmp_path / "trained.png"), *short]) == 0
    (point,) = table(capsys)
    assert point["Budget"] == "0.3" and float(point["ROUGE-1"]) < float(low["ROUGE-1"])

    twin = str(shutil.copytree(span_run, tmp_path / "twin"))
    for extra, message in [
        (["swept.svg"], "is not overwritten"),
        (["new.svg", "--budgets", "2"], "at most 1"),
        (["new.svg", "--config.model.prior=0.1"], "only decode.* can be changed"),
        (["new.svg", "--as-trained", "--model", twin], "several span models"),
        (["new.svg", "--model", str(ROOT / "evisum/default_selector")], "where 'ease' is needed"),
    ]:
        assert ease_figure3.main([*shared, str(tmp_path / extra[0]), *extra[1:]]) == 1
        assert message in capsys.readouterr().err
