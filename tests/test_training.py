"""Both trainers through their commands, and their workdirs through `evisum summarize`."""

import json
import shutil
import signal

import filelock
import jax
import numpy as np
import pytest
from safetensors.numpy import load_file

import ease_jax.train
import esca_jax.train
from evisum import InputError, Summarizer, cli
from evisum.loading import load_model, model_identity
from evisum_core.training import loop
from evisum_core.training.step import microbatch_count
from tests.faulty import signalling
from tests.helpers import ARTICLE, CONFIG, REFERENCES, generate_rows, read_metrics
from tests.helpers import training_arguments as arguments

MAINS = {"esca": esca_jax.train.main, "ease": ease_jax.train.main}
TERMS = {"esca": ("abstractor_loss", "extractor_loss"), "ease": ("task_loss",)}


def stored_weights(workdir):
    return Summarizer.load(workdir).model._weights()


@pytest.fixture(scope="module", params=MAINS)
def trained(request, corpus, tmp_path_factory):
    workdir = tmp_path_factory.mktemp(request.param)
    assert MAINS[request.param](arguments(corpus, workdir)) == 0
    return request.param, workdir


def test_it_learns_validates_and_checkpoints(trained):
    name, workdir = trained
    rows = read_metrics(workdir)
    assert [row["step"] for row in rows] == [1, *range(10, 151, 10)]
    for term in ("loss", *TERMS[name]):
        assert rows[-1][term] < 0.6 * rows[0][term], term
    assert rows[-1]["validation/rouge1"] > rows[-1]["validation/lead3_rouge1"] > 0
    assert sorted(path.name for path in (workdir / "checkpoints").iterdir()) == ["100", "150"]
    assert b"validation/rouge1" in next((workdir / "tensorboard").iterdir()).read_bytes()


def test_a_run_is_evaluated_on_its_own_data_at_a_step_and_with_another_search(trained, tmp_path, capsys):
    _, workdir = trained

    def evaluate(*options):
        command = ["evaluate", "--split=validation", f"--model={workdir}", f"--output={tmp_path}", "--format=json"]
        status = cli.main([*command, "--probe-rows=0", "--baselines", *options])
        output, error = capsys.readouterr()
        return error if status else json.loads(output)["systems"][0]["measures"]

    assert evaluate("--first-window")["rouge1"]["mean"] == pytest.approx(read_metrics(workdir)[-1]["validation/rouge1"])
    assert evaluate("--config.decode.max_length=5")["words"]["mean"] <= 2
    assert "no checkpoint of step 7; it has 100, 150" in evaluate("--step=7")
    assert "only decode.* can be changed" in evaluate("--config.model.pooling=mean")
    assert "exceeds decode.max_length" in evaluate("--config.decode.min_length=99")
    earlier, final = (load_model(workdir, "float32", step) for step in (100, 150))
    assert not all(np.array_equal(x, final._weights()[name]) for name, x in earlier._weights().items())
    assert model_identity(earlier, workdir, "float32", 100) != model_identity(final, workdir, "float32")


def test_a_moved_workdir_summarizes(trained, tmp_path, capsys):
    name, workdir = trained
    moved = shutil.copytree(workdir, tmp_path / "moved")
    assert json.loads((moved / "evisum.json").read_text())["libraries"]["jax"] == jax.__version__
    (tmp_path / "news.txt").write_text(next(generate_rows(1, seed=9))["document"])
    assert cli.main(["summarize", str(tmp_path / "news.txt"), "--model", str(moved), "--format", "json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["summary"].startswith("Officials closed the")
    assert len(result["evidence"]) == 3
    assert (result["sentences"][0]["relevance"] is None) == (name == "ease")
    assert any("reads more than its evidence" in warning for warning in result["warnings"]) == (name == "esca")


def test_thresholds_steer_or_are_refused(trained):
    name, workdir = trained
    summarizer, text = Summarizer.load(workdir), next(generate_rows(1, seed=9))["document"]
    if name == "ease":
        with pytest.raises(InputError, match="this model has none"):
            summarizer(text, novelty=0.5)
        return
    plain, masked = summarizer(text), summarizer(text, relevance=1, novelty=1)
    assert summarizer(text, novelty=0, relevance=0) == plain
    assert summarizer(text, budget=1).tokens == plain.tokens  # The scores steer the pointer, whatever the evidence.
    assert not masked.matrices[0].centrality.any() and masked.evidence == plain.evidence
    assert [token.copied for token in masked.tokens] != [token.copied for token in plain.tokens]
    assert "".join(token.text for token in plain.tokens).strip() == plain.summary
    sentences = [text[s.start : s.end] for s in plain.sentences]
    sources = [(token.text.strip(), sentences[index]) for token in plain.tokens for index in token.copied]
    assert sources and all(piece in sentence for piece, sentence in sources)


def test_a_long_document_is_read_to_its_end(trained):
    result = Summarizer.load(trained[1])(ARTICLE, sentences=4, extractive=True)
    assert all(sentence.score is not None for sentence in result.sentences)
    assert result.sentences[-1].end == len(ARTICLE.rstrip())


def test_another_run_cannot_take_a_workdir(trained, corpus, capsys):
    name, workdir = trained
    before = (workdir / "evisum.json").read_text(), read_metrics(workdir)
    assert MAINS[name](arguments(corpus, workdir, **{"train.seed": 1})) == 1
    assert "its train.seed is 0, not 1" in capsys.readouterr().err
    assert MAINS[name](arguments(corpus, workdir, **{"decode.max_length": 300})) == 1
    assert "its model has other sizes" in capsys.readouterr().err
    with filelock.FileLock(workdir / ".lock"):
        assert MAINS[name](arguments(corpus, workdir)) == 1
    assert "another run is writing" in capsys.readouterr().err
    assert ((workdir / "evisum.json").read_text(), read_metrics(workdir)) == before


def test_a_setting_that_is_newer_than_a_workdir_counts_as_its_default(trained, corpus, tmp_path, capsys):
    copy = shutil.copytree(trained[1], tmp_path / "copy")
    manifest = json.loads((copy / "evisum.json").read_text())
    del manifest["config"]["train"]["dropout"], manifest["has_extractor_tokenizer"]
    (copy / "evisum.json").write_text(json.dumps(manifest))
    assert MAINS[trained[0]](arguments(corpus, copy, **{"train.dropout": False})) == 1
    assert "its train.dropout is True, not False" in capsys.readouterr().err
    assert MAINS[trained[0]](arguments(corpus, copy)) == 0


def test_a_damaged_workdir_is_named(trained, tmp_path):
    copy = shutil.copytree(trained[1], tmp_path / "copy")
    shutil.rmtree(copy / "checkpoints/150/weights")
    with pytest.raises(InputError, match="150 cannot be read"):
        Summarizer.load(copy)
    shutil.rmtree(copy / "checkpoints")
    with pytest.raises(InputError, match="no checkpoint yet"):
        Summarizer.load(copy)


@pytest.mark.slow
def test_an_interrupted_run_resumes_to_the_bit(corpus, tmp_path, monkeypatch):
    """With dropout, Gumbel noise, bfloat16, accumulation, pretrained weights and a frozen part."""
    settings = {"model.extractor": REFERENCES / "bart", "model.abstractor": REFERENCES / "bart"}
    settings |= {"train.steps": 6, "train.checkpoint_every": 3, "train.log_every": 1, "train.validate_every": 0}
    settings |= {"train.precision": "bfloat16", "train.microbatch_size": 4, "train.frozen": "abstractor/encoder/"}
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    assert MAINS["ease"](arguments(corpus, whole, **settings)) == 0

    with monkeypatch.context() as patch:
        patch.setattr(loop, "batch_indices", signalling(signal.SIGINT, 4))
        assert MAINS["ease"](arguments(corpus, broken, **settings)) == 130
    assert (broken / "checkpoints/4").is_dir()
    assert MAINS["ease"](arguments(corpus, broken, **settings)) == 0

    assert read_metrics(broken) == read_metrics(whole)
    weights, resumed = stored_weights(whole), stored_weights(broken)
    assert all(np.array_equal(weights[name], resumed[name]) for name in weights)
    assert {value.dtype for value in weights.values()} == {np.dtype("float32")}
    tokens = load_file(REFERENCES / "bart/model.safetensors")["model.shared.weight"]
    assert np.array_equal(weights["abstractor/encoder/tokens"], tokens)
    assert not np.array_equal(weights["extractor/tokens"], tokens)


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("--config.train.step=3", "did you mean train.steps?"),
        ("--config.train.steps=many", "must be of type int"),
        ("--config.train.steps=0", "at least 1"),
        ("--config.train.precision=int4", "float32 or bfloat16"),
        ("--config.data.path=no-such-folder", "is not a folder"),
        ("--config.model.decoder_dropout=1", "must be below 1"),
        ("--config.optimizer.decoder.learning_rate=1e999", "must be below"),
        ("--config.decode.min_length=25", "exceeds decode.max_length=24"),
        ("--config.model.heads=7", "7 attention heads do not divide"),
        ("--config.train.frozen=nothing", "matches no weight"),
        ("--config.optimizer.decoder.weights=pointer/", "must be in one optimizer group"),
        (f"--config.model.encoder={REFERENCES / 'bart'}", "where bert is needed"),
        ("--config.model.scorer=lstm", "must be matrix or self_attention"),
        ("--config.train.warm_start=nowhere", "is not a workdir"),
        (f"--config={CONFIG}:bart,bert", "bert and bart exclude each other"),
        (f"--config={CONFIG}:huge", "has no variant 'huge'"),
        ("--config=missing.py", "does not exist"),
    ],
)
def test_bad_settings_are_named_ahead_of_the_data(corpus, tmp_path, capsys, monkeypatch, extra, message):
    monkeypatch.delattr("evisum_core.training.run.prepared")
    assert MAINS["esca"]([*arguments(corpus, tmp_path), extra]) == 1
    assert message in capsys.readouterr().err
    assert not any(tmp_path.iterdir())


def test_a_folder_with_other_files_is_not_overwritten(corpus, tmp_path, capsys):
    (tmp_path / "tokenizer.json").write_text("mine")
    assert MAINS["esca"](arguments(corpus, tmp_path)) == 1
    assert "is not a workdir" in capsys.readouterr().err
    assert (tmp_path / "tokenizer.json").read_text() == "mine"


def test_microbatches():
    assert [microbatch_count(*sizes) for sizes in [(32, 4, 1), (32, 4, 8), (12, 5, 1), (7, 4, 1)]] == [8, 1, 3, 7]
    with pytest.raises(InputError, match="does not divide"):
        microbatch_count(8, 4, 3)
