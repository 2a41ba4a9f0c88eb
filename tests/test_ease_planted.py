"""The paper's central claim, where the answer is known: the summaries alone teach the extractor what matters."""

import random

import numpy as np
import pytest

from ease_jax import train
from evisum import Summarizer
from tests.helpers import read_metrics, training_arguments, write_rows

KEYS = ["red blue green yellow white pink", "fox owl bear wolf crow deer", "Oslo Rome Lima Bern Riga Doha"]
CHATTER = "rain wind snow mist hail frost dawn evening noon night spring autumn"


def planted_rows(count, seed):
    """Ten sentences of one form, in random order. The summary needs the three that name a color, animal or city."""
    rng = random.Random(seed)
    for _ in range(count):
        words = [rng.choice(choices.split()) for choices in KEYS + [CHATTER] * 7]
        sentences = [f"Say {word}." for word in words]
        yield {"document": " ".join(rng.sample(sentences, 10)), "summary": "\n".join(sentences[:3])}


@pytest.mark.slow
def test_planted_sentences_are_found_without_labels(tmp_path):
    write_rows(tmp_path / "train.jsonl", planted_rows(500, seed=0))
    write_rows(tmp_path / "validation.jsonl", planted_rows(4, seed=1))
    settings = {"data.train_rows": 0, "data.max_source_tokens": 48, "data.max_target_tokens": 12}
    settings |= {"train.steps": 400, "train.validate_every": 0, "train.checkpoint_every": 400}
    settings |= {"train.batch_size": 32, "train.microbatch_size": 32, "optimizer.extractor.learning_rate": 1e-3}
    # Both networks start at random. Such an encoder cannot fill a marker, and learns to read through warm gates.
    settings |= {"model.pooling": "mean", "model.temperature": 0.02, "model.final_temperature": 0.02, "model.beta": 0.5}
    assert train.main(training_arguments(tmp_path, tmp_path / "run", "sentence,tiny", **settings)) == 0
    first, *_, last = read_metrics(tmp_path / "run")
    assert "oracle_loss" not in last and first["oracle_recall"] < 0.6

    unseen = list(planted_rows(100, seed=2))
    results = Summarizer.load(tmp_path / "run")([row["document"] for row in unseen], extractive=True)
    assert {(len(result.evidence), len(result.sentences)) for result in results} == {(3, 10)}
    found = [
        key in r.evidence_texts for row, r in zip(unseen, results, strict=True) for key in row["summary"].split("\n")
    ]
    assert np.mean(found) >= 0.95
