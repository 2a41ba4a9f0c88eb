"""The real checkpoints. These tests download 2.7 GB, and run only when asked for."""

import os
from functools import cache
from itertools import islice
from pathlib import Path

import jax
import numpy as np
import pytest
from safetensors.numpy import load_file

from benchmarks.cpu import fitting_articles
from evisum import Summarizer
from evisum_core.data.corpus import Corpus
from evisum_core.data.rows import read_pairs
from evisum_core.tokenizer import Tokenizer
from experiments.esca_table4 import sweep
from experiments.feature_store import storing_summarizer
from experiments.sentence_vectors import sentence_encoder
from tests.helpers import ARTICLE, PRETRAINED, REFERENCES, case, digest
from tests.test_backbones import load

pytestmark = pytest.mark.skipif(not os.environ.get("EVISUM_TEST_PRETRAINED"), reason="set EVISUM_TEST_PRETRAINED=1")
NEWS = os.environ.get("EVISUM_TEST_CNNDM")


@pytest.fixture(scope="module")
def summarizer():
    return Summarizer.load()


@pytest.mark.parametrize(("name", "family"), PRETRAINED.items())
def test_tokens_and_outputs_match_transformers(name, family):
    stored, tokenizer = load_file(REFERENCES / "pretrained.safetensors"), Tokenizer.pretrained(name)
    ids = np.array([[tokenizer.bos, *tokenizer.encode(ARTICLE[:1500]), tokenizer.eos]])
    assert np.array_equal(ids[0], stored[f"{name}:ids"])
    assert tokenizer.eos not in tokenizer.encode(case("markup_in_text.txt"))
    (blueprint, weights), bias = load(name, family), np.zeros(ids.shape, np.float32)

    def outputs(weights):
        model = blueprint(weights)
        if family == "bert":
            return {"states": model(ids, bias)[0, ::16, ::8]}
        states = model.encoder(ids, bias)
        logits = model.logits(np.concatenate([ids[:, -1:], ids[:, :15]], 1), states, bias)
        return {"states": states[0, ::16, ::8], "logits": logits[0, :, ::200]}

    for kind, values in jax.jit(outputs)(weights).items():
        np.testing.assert_allclose(values, stored[f"{name}:{kind}"], rtol=0, atol=1e-3)


def test_the_default_model_finds_the_news_and_replays(summarizer):
    result = summarizer(ARTICLE)
    assert result.sentences[0].selected and "Kelby" in result.summary
    assert summarizer(" ".join(result.evidence_texts), budget=1).summary == result.summary


def test_one_sentence_is_its_own_summary(summarizer):
    assert summarizer(case("one_sentence.txt")).summary == case("one_sentence.txt").strip()


@pytest.mark.skipif(not NEWS, reason="set EVISUM_TEST_CNNDM to the folder of the CNN/DailyMail sample")
def test_fifty_summaries_are_those_of_transformers():
    results = Summarizer.load(precision="float32")(fitting_articles(Corpus(NEWS), 50), budget=1)
    assert [digest(result.summary) for result in results] == (REFERENCES / "news_digests.txt").read_text().split()


@pytest.mark.skipif(not NEWS, reason="set EVISUM_TEST_CNNDM to the folder of the CNN/DailyMail sample")
def test_the_default_models_thresholds_steer():
    rows = list(islice(read_pairs(Path(NEWS, "validation.jsonl.gz")), 30))
    summarizer, judge = storing_summarizer(None), cache(sentence_encoder("sentence-transformers/all-MiniLM-L6-v2"))
    for control, measure, sign in [("novelty", "Overlap", -1), ("relevance", "Similarity", 1)]:
        plain, _, median, _ = sweep(summarizer, control, rows, judge, quantiles=True, extractive=True, budget=0.3)
        assert int(median["Evidence changed"][:-1]) >= 50
        assert sign * float(median[measure]) > sign * float(plain[measure])
