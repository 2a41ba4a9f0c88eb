import itertools
import json
import shutil
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tokenizers

from evisum.abstractor import Abstractor
from evisum_core.errors import InputError
from evisum_core.generation import checkpoint_settings
from evisum_core.search import SearchSettings, beam_search
from evisum_core.tokenizer import Tokenizer, Words
from tests.helpers import REFERENCES

STORED = json.loads((REFERENCES / "searches.json").read_text())
END = 0


def tables(documents, length, vocabulary):
    """A model for each document: log p(next | position, last token)."""
    logits = 2 * np.random.default_rng(0).standard_normal((documents, length, vocabulary, vocabulary))
    return np.asarray(jax.nn.log_softmax(logits))


def search(table, settings, min_lengths=None, words=None):
    def step(cache, tokens, position, ancestry):
        return jnp.take_along_axis(cache[:, position], tokens[..., None], axis=1), cache

    min_lengths = np.full(len(table), settings.min_length) if min_lengths is None else np.array(min_lengths)
    best = jax.device_get(
        jax.jit(lambda table: beam_search(step, table, jnp.asarray(min_lengths), settings, words)[0])(table)
    )
    return [tokens[:length].tolist() for tokens, length in zip(best.tokens, best.length, strict=True)], best.score


@pytest.mark.parametrize("stored", STORED["searches"], ids=range(len(STORED["searches"])))
def test_same_tokens_as_transformers(stored, tmp_path):
    folder = shutil.copytree(REFERENCES / "bart", tmp_path / "bart")
    (folder / "generation_config.json").write_text(json.dumps(stored["settings"]))
    bart = Abstractor(str(folder), "float32")
    count = 11 if stored is STORED["searches"][0] else 2  # Eleven make a full batch, and one with a filler row.
    assert bart(STORED["texts"][:count]) == [[bart.tokenizer.decode(tokens)] for tokens in stored["tokens"][:count]]


def test_a_search_that_is_not_implemented_is_refused(tmp_path):
    (tmp_path / "generation_config.json").write_text('{"repetition_penalty": 1.2}')
    with pytest.raises(InputError, match="repetition_penalty"):
        checkpoint_settings(str(tmp_path))


def test_one_beam_is_greedy():
    table = tables(8, 12, 6)
    found, _ = search(table, SearchSettings(1, END, beams=1, min_length=0, max_length=12, force_end=False))
    for model, tokens in zip(table, found, strict=True):
        greedy = [1]
        while len(greedy) < 12 and greedy[-1] != END:
            greedy.append(int(model[len(greedy) - 1, greedy[-1]].argmax()))
        assert tokens == greedy


@pytest.mark.parametrize(("penalty", "offset"), [(0.0, 0), (2.0, 0), (0.95, 5)])
def test_a_wide_beam_is_exhaustive(penalty, offset):
    table = tables(2, 6, 3)
    settings = SearchSettings(1, END, 48, 0, 6, penalty, offset, force_end=False, early_stopping="never")
    candidates = [[1, *body, END] for size in range(5) for body in itertools.product([1, 2], repeat=size)]
    candidates += [[1, *body] for body in itertools.product([1, 2], repeat=5)]
    for model, tokens, score in zip(table, *search(table, settings), strict=True):
        scores = [
            sum(model[t, c[t], c[t + 1]] for t in range(len(c) - 1)) / ((offset + len(c) - 1) / (offset + 1)) ** penalty
            for c in candidates
        ]
        assert tokens == candidates[np.argmax(scores)]
        assert score == pytest.approx(max(scores), abs=1e-5)


def test_lengths_and_trigram_blocking_hold_whatever_the_batch():
    table, min_lengths = tables(8, 30, 6), [0, 25, 5, 10, 28, 15, 3, 20]
    settings = SearchSettings(1, END, beams=3, min_length=0, max_length=30, no_repeat_ngram=3, forced_first=4)

    def repeats(tokens):
        trigrams = list(zip(tokens[:-1], tokens[1:-1], tokens[2:-1], strict=False))
        return len(trigrams) - len(set(trigrams))

    found, _ = search(table, settings, min_lengths)
    for tokens, min_length in zip(found, min_lengths, strict=True):
        assert min_length < len(tokens) <= 30
        assert (tokens[1], tokens.index(END), repeats(tokens)) == (4, len(tokens) - 1, 0)
    assert search(table[4:5], settings, [28])[0] == found[4:5]
    assert repeats(search(table[4:5], replace(settings, no_repeat_ngram=0), [28])[0][0]) > 0


def test_word_trigram_blocking_equals_a_greedy_loop_over_words():
    pieces = ["", " a", " b", " c", "x", "y", "a"]
    words = Words(np.array([True, True, True, True, False, False, False]), np.array([0, 1, 2, 3, 4, 5, 1]))
    table = tables(16, 70, 7).copy()
    table[:, 1:, :, 6], table[:, 0, :, 6] = -np.inf, 0  # The first word, and no other, is "a" without its space.
    table[..., 1] += 2
    settings = SearchSettings(0, END, beams=1, min_length=70, max_length=70, no_repeat_ngram=3, force_end=False)

    def repeats(tokens):
        text = ["<start>", *"".join(pieces[token] for token in tokens).split()]
        return any(text[place : place + 3] == text[-3:] for place in range(len(text) - 3))

    found = search(table, settings, words=words)[0]
    for model, tokens in zip(table, found, strict=True):
        greedy = [0]
        while len(greedy) < 70:
            ranked = np.argsort(-model[len(greedy) - 1, greedy[-1]], kind="stable").tolist()
            greedy.append(next(token for token in ranked if token != END and not repeats([*greedy, token])))
        assert tokens == greedy
    assert found != search(table, settings)[0] != search(table, replace(settings, no_repeat_ngram=0))[0]


def test_which_tokens_start_words():
    wordpiece = tokenizers.BertWordPieceTokenizer(
        {p: i for i, p in enumerate(["[UNK]", "[CLS]", "[SEP]", "a", "play", "##ing", ",", "the"])}
    )
    bpe = Tokenizer.learned(["the playing, the play the"] * 9, 270)
    for tokenizer in (Tokenizer(wordpiece.to_str()), bpe):
        ids, words = tokenizer.encode("a playing, the"), tokenizer.words()
        text = "".join("|" * bool(words.starts[token]) + tokenizer.pieces[token].strip() for token in ids[1:])
        assert text == "|playing|,|the"
        assert words.spaced[tokenizer.encode("the")[0]] == ids[-1]


def test_a_search_can_stop_with_its_best_beam():
    table = np.log(np.tile([0.4, 0.35, 0.25], (1, 8, 3, 1)))
    table[:, 1:] = np.log([1e-3, 0.998, 1e-3])  # Going on costs nothing, and a longer text has the better score.
    settings = SearchSettings(1, END, beams=2, min_length=0, max_length=8, early_stopping="never")
    assert len(search(table, settings)[0][0]) == 8
    assert search(table, replace(settings, stop_with_best_beam=True))[0] == [[1, END]]
