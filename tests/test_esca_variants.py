"""ESCA's presets, and its variants through the training command."""

import json
import math
from functools import partial
from itertools import product

import jax
import numpy as np
import pytest

from esca_jax import train
from esca_jax.method import esca_method
from esca_jax.presets import PRESETS
from evisum import Summarizer
from evisum_core.nn.attention import mask_bias
from evisum_core.nn.bart import Bart
from evisum_core.nn.bert import Bert
from evisum_core.nn.pretrained import random_architecture, read_architecture, read_weights
from evisum_core.nn.weights import Blueprint
from evisum_core.pipeline import Pipeline
from evisum_core.tokenizer import Tokenizer
from evisum_core.training import trained
from evisum_core.training.backbones import initial_weights, with_positions
from evisum_core.training.config import load_config
from evisum_core.training.optimizers import grouped_optimizer, learning_rate
from evisum_core.training.workdir import Manifest
from tests.helpers import (
    CONFIG,
    REFERENCES,
    ROOT,
    TOKENIZER_FOLDER,
    assert_close,
    generate_rows,
    read_metrics,
    small_batch,
    training_arguments,
    wordpiece,
)

SIZES = {"width": 12, "layers": 1, "heads": 2, "hidden": 8}
TEXT = next(generate_rows(1, seed=9))["document"]


def shapes_of(config, architecture):
    return Blueprint(lambda rngs: esca_method(config).build(config, {"encoder": architecture}, "float32", rngs)).shapes


def test_esca_bert_has_about_the_papers_size():
    bert_base = random_architecture("bert", 30_522, 512, {"width": 768, "layers": 12, "heads": 12, "hidden": 3072})
    shapes = shapes_of(load_config(PRESETS, CONFIG), bert_base)
    assert sum(math.prod(shape.shape) for shape in shapes.values()) == pytest.approx(180e6, rel=0.06)


@pytest.mark.parametrize(
    ("variant", "groups", "base", "warmup"),
    [
        ("bert", ["encoder", "extractor"], 0.002, 20_000),
        ("bert", ["decoder", "pointer"], 0.2, 10_000),
        ("transformer", ["encoder", "extractor", "decoder", "pointer"], 0.15, 8_000),
    ],
)
def test_the_schedules_are_the_papers(variant, groups, base, warmup):
    steps = np.array([1, 500, warmup, 99_000])
    for group in groups:
        rate = learning_rate(load_config(PRESETS, CONFIG, [variant]).optimizer[group], 100_000)
        np.testing.assert_allclose(rate(steps), base * np.minimum(steps**-0.5, steps * warmup**-1.5), rtol=1e-5)


def test_adagrad_is_the_pointer_generators():
    optimizer = grouped_optimizer(load_config(PRESETS, CONFIG, ["adagrad"]), ["pointer/x"])
    weights, squares = {"pointer/x": np.ones(2, np.float32)}, 0.1
    state = optimizer.init(weights)
    for gradient, clipped in [([0.3, -0.4], [0.3, -0.4]), ([6.0, 8.0], [1.2, 1.6])]:
        change, state = optimizer.update({"pointer/x": np.float32(gradient)}, state, weights)
        squares = squares + np.square(clipped)
        assert_close(change["pointer/x"], -0.15 * np.array(clipped) / np.sqrt(squares))


def test_variants_combine_in_any_order_and_nyt_reads_800_tokens():
    for family, size in product(["bert", "transformer", "bart"], ["small", "tiny"]):
        one, other = (load_config(PRESETS, CONFIG, names) for names in ([family, size], [size, family]))
        assert one.to_dict() == other.to_dict() and one.model.family == family
        architecture = random_architecture(*esca_method(one).backbones["encoder"], 300, 384, SIZES)
        assert grouped_optimizer(one, shapes_of(one, architecture))  # Every weight is in one group.
    assert load_config(PRESETS, CONFIG, ["small", "bart"]).model.encoder == "facebook/bart-base"
    chosen = [[], ["transformer"], ["transformer", "tiny"]]
    windows = [load_config(PRESETS, ROOT / "configs/nyt50.py", names).data.max_source_tokens for names in chosen]
    assert windows == [800, 800, 256]


def test_berts_positions_extend_as_copies_of_the_last():
    folder = str(REFERENCES / "bert")
    known = read_architecture(folder, "bert")["max_position_embeddings"]
    stored, positions = (
        read_weights(folder, "bert", Blueprint(partial(Bert, architecture, "float32")).shapes)["positions"]
        for architecture in (
            read_architecture(folder, "bert"),
            with_positions(folder, read_architecture(folder, "bert"), 800),
        )
    )
    assert len(positions) == 800 > known
    assert np.array_equal(positions[:known], stored)
    assert (positions[known:] == positions[known - 1]).all()


def test_the_bart_variant_starts_as_its_checkpoint():
    config, architecture = load_config(PRESETS, CONFIG, ["bart", "tiny"]), read_architecture(TOKENIZER_FOLDER, "bart")
    config.data.max_source_tokens, config.model.encoder = architecture["max_position_embeddings"], TOKENIZER_FOLDER
    tokenizer = Tokenizer.pretrained(TOKENIZER_FOLDER)
    pipeline = Pipeline(esca_method(config), config, {"encoder": architecture}, tokenizer, "float32")
    plain, batch = Blueprint(lambda rngs: Bart(architecture, "float32", rngs)), small_batch(pipeline)

    @jax.jit
    def both(esca, bart, source, previous):
        mixture, bias = esca.mixture(previous, esca.encoded(source, *esca.extract(source))), mask_bias(source.mask)
        return mixture.log_vocab, jax.nn.log_softmax(bart.logits(previous, bart.encoder(source.ids, bias), bias))

    esca = pipeline.blueprint(initial_weights(pipeline, config))
    bart = plain(read_weights(TOKENIZER_FOLDER, "bart", plain.shapes))
    assert_close(*both(esca, bart, batch.source.marked, batch.previous), 1e-4)


@pytest.mark.parametrize(
    ("variants", "settings"),
    [
        ("transformer,pointwise", {"model.centrality": "pagerank"}),
        ("bart,self_attention", {"data.oracle": "bertsum"}),
    ],
)
@pytest.mark.slow
def test_a_variant_trains_resumes_and_summarizes(corpus, tmp_path, capsys, variants, settings):
    for steps, validate_every in [(20, 0), (80, 80)]:
        settings = settings | {"train.steps": steps, "train.validate_every": validate_every}
        assert train.main(training_arguments(corpus, tmp_path, f"tiny,{variants}", **settings)) == 0
    assert "Resuming after step 20" in capsys.readouterr().err
    first, *_, last = read_metrics(tmp_path)
    assert last["abstractor_loss"] < first["abstractor_loss"] / 2 and last["extractor_loss"] < first["extractor_loss"]
    result = Summarizer.load(tmp_path)(TEXT)
    assert result.summary.startswith("Officials closed the") and result.tokens
    assert bool(result.matrices) == ("self_attention" not in variants)


@pytest.fixture(scope="module")
def extractor(corpus, tmp_path_factory):
    """It trains on the news of `corpus` and validates on small talk, so its validation loss rises."""
    workdir, folder = tmp_path_factory.mktemp("extractor"), tmp_path_factory.mktemp("contrary")
    (folder / "train.jsonl.gz").write_bytes((corpus / "train.jsonl.gz").read_bytes())
    rows = [row | {"summary": "Some like an old garden near a tunnel."} for row in generate_rows(8, seed=2)]
    (folder / "validation.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    settings = {"train.patience": 3, "train.validate_every": 5, "train.keep_checkpoints": 1}
    arguments = training_arguments(folder, workdir, "tiny,extractor", **settings)
    for steps in (10, 150):
        assert train.main([*arguments, f"--config.train.steps={steps}"]) == 0
    return workdir, arguments


@pytest.mark.slow
def test_early_stopping_keeps_and_uses_the_best_checkpoint(extractor, capsys):
    workdir, arguments = extractor
    rows = read_metrics(workdir)
    best = min((row for row in rows if "validation/loss" in row), key=lambda row: row["validation/loss"])["step"]
    assert rows[-1]["step"] == best + 15 < 150
    assert train.main(arguments) == 0
    assert f"loss of step {best}" in capsys.readouterr().err and read_metrics(workdir) == rows
    assert {int(path.name) for path in (workdir / "checkpoints").iterdir()} == {best, best + 15}
    (latest := workdir / "checkpoints" / str(best + 15) / "weights").rename(workdir / "aside")
    result = Summarizer.load(workdir)(TEXT)
    (workdir / "aside").rename(latest)
    assert result.summary.splitlines() == result.evidence_texts and "trained to extract" in result.warnings[0]


@pytest.mark.slow
def test_a_warm_start_takes_the_extractor(extractor, corpus, tmp_path, capsys):
    settings = {"train.warm_start": extractor[0], "train.steps": 1, "train.validate_every": 0}
    assert train.main(training_arguments(corpus, tmp_path, **settings, **{"model.hidden": 64})) == 1
    assert "does not fit this model" in capsys.readouterr().err
    assert train.main(training_arguments(corpus, tmp_path, **settings, **{"train.frozen": "encoder/|extractor/"})) == 0
    warm, source = (Summarizer.load(folder)(TEXT, extractive=True) for folder in (tmp_path, extractor[0]))
    assert warm.sentences == source.sentences


def test_a_wordpiece_model_loses_no_characters_silently(monkeypatch, tmp_path):
    (tmp_path / "tokenizer.json").write_text(wordpiece(["a zoe"]).definition)
    config = load_config(PRESETS, CONFIG, ["tiny"], {"model.random.width": 16, "model.random.hidden": 24})
    architectures = {"encoder": random_architecture("bert", 5, 256, config.model.random)}
    (tmp_path / "evisum.json").write_text(Manifest("esca", config, architectures, "").to_json())
    monkeypatch.setattr(
        trained, "final_weights", lambda _, shapes, step: {k: np.zeros(x.shape, x.dtype) for k, x in shapes.items()}
    )
    result = Summarizer.load(tmp_path)("A  Zoë 🙂")
    assert result.summary == "A Zoë 🙂" and "cannot spell 1 of the words" in result.warnings[-1]
