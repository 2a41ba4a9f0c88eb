"""Pins, bans and the word limit on the default model's path, and that no control encodes a document again."""

import json
import stat

import pytest

from evisum import Document, InputError, Summarizer
from evisum.brevity import shortened
from evisum.encodings import InMemory
from evisum.model import Writing
from evisum.report import as_text
from evisum_core.files import cache_dir
from evisum_core.text import sentence_texts
from tests.helpers import ARTICLE, CASES, case

CLEAN = case("clean.txt")
SENTENCES = sentence_texts(CLEAN)


@pytest.fixture
def writes(summarizer, monkeypatch):
    return lambda *parts: monkeypatch.setattr(summarizer.model, "write", lambda choices: [Writing(parts, [], [])])


@pytest.fixture
def encoded(summarizer, monkeypatch):
    """The first sentence of each document that is encoded from now on."""
    seen, encode = [], summarizer.model.encode
    monkeypatch.setattr(summarizer.model, "encode", lambda sentences: seen.append(sentences[0]) or encode(sentences))
    return seen


def test_pins_and_bans_act_exactly(summarizer, command):
    usual = list(summarizer(CLEAN, sentences=4, extractive=True).quotations)
    other = min(set(range(18)) - set(usual))
    out = command(
        CASES / "clean.txt", "--sentences", 4, "--pin", other, "--ban", usual[0], "--ban", usual[1], "--format", "json"
    )[1]
    chosen = {index for index, sentence in enumerate(json.loads(out)["sentences"]) if sentence["selected"]}
    assert len(chosen) == 4 and other in chosen and not chosen & set(usual[:2])
    assert list(summarizer(CLEAN, budget=1, ban=[0, 17], extractive=True).quotations) == list(range(1, 17))
    crowded = summarizer(CLEAN, budget=0.1, pin=range(5), extractive=True)
    assert list(crowded.quotations) == list(range(5)) and "exceed the budget" in crowded.warnings[0]


def test_nothing_of_a_banned_sentence_reaches_the_summary(summarizer):
    changed = [*SENTENCES[:3], "The secret code is 4711.", *SENTENCES[4:]]
    first, second = summarizer([SENTENCES, changed], budget=1, ban=[3])
    assert first.summary == second.summary == summarizer(" ".join(SENTENCES[:3] + SENTENCES[4:]), budget=1).summary
    assert second.summary != summarizer([changed], budget=1)[0].summary


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pin": [18]}, "no sentence 18: they run from 0 to 17"),
        ({"ban": [-1]}, "start at 0"),
        ({"pin": "12"}, "list of sentence indices"),
        ({"pin": 3}, "list of sentence indices"),
        ({"pin": [1], "ban": [1]}, "both pinned and banned"),
        ({"pin": [1, 2], "sentences": 1}, "2 sentences are pinned"),
        ({"ban": range(18)}, "every sentence is banned"),
        ({"max_words": 0}, "at least 1"),
        ({"max_words": 1, "extractive": True}, "no sentence is as short"),
        ({"max_words": 20, "extractive": True, "pin": [0, 1]}, "pinned sentences have more words"),
        ({"max_words": 20, "extractive": True, "sentences": 5}, "best 5 sentences have more words"),
        ({"max_words": 20, "extractive": True, "budget": 1}, "best 18 sentences have more words"),
    ],
)
def test_controls_that_cannot_act_are_refused(summarizer, options, message):
    with pytest.raises(InputError, match=message):
        summarizer(CLEAN, **options)


@pytest.mark.parametrize("extractive", [False, True])
def test_a_summary_keeps_to_the_word_limit_in_whole_sentences(summarizer, command, extractive):
    for limit in (25, 40, 70):
        result = summarizer(CLEAN, max_words=limit, extractive=extractive)
        assert 0 < len(result.summary.split()) <= limit and result.summary.rstrip('"”')[-1] in ".!?"
    out = command(CASES / "clean.txt", "--max-words", 70, "--format", "json", *["--extractive"] * extractive)[1]
    assert json.loads(out)["summary"] == result.summary


def test_what_gives_way_to_the_word_limit(summarizer, writes):
    writes("The old dam was sold on Monday. It leaks. The buyer said that")
    summaries = [summarizer(CLEAN, max_words=limit) for limit in (99, 8, 6)]
    assert [r.summary for r in summaries] == [
        "The old dam was sold on Monday. It leaks.",
        "The old dam was sold on Monday.",
        "It leaks.",
    ]
    assert [len(r.warnings) for r in summaries] == [0, 0, 1]
    with pytest.raises(InputError, match="as short as the 1 words"):
        summarizer(CLEAN, max_words=1)


def test_parts_are_shortened_in_turn_and_skip_no_sentence():
    parts = [["a a", "b b b b", "c"], ["d d", "e"], ["f f"]]
    assert [shortened(parts, limit) for limit in (4, 8)] == [["a a", "d d"], ["a a", "d d", "e", "f f"]]


def test_a_changed_control_does_not_encode_again(summarizer, encoded):
    fresh = Summarizer(summarizer.model)
    for options in (
        {},
        {"novelty": 0.5},
        {"relevance": 0.4, "budget": 0.5},
        {"pin": [1], "ban": [2]},
        {"max_words": 30},
    ):
        fresh([CLEAN, ARTICLE], extractive=True, **options)
    assert len(encoded) == 2
    Summarizer(summarizer.model, encodings=InMemory(0))([CLEAN, CLEAN, ARTICLE, CLEAN], extractive=True)
    assert len(encoded) == 5


def test_nor_does_the_command_and_it_keeps_no_text(command, encoded, tmp_path, monkeypatch):
    monkeypatch.setenv("EVISUM_CACHE", str(tmp_path))
    arguments, folder = (CASES / "clean.txt", "--extractive", "--format", "json"), cache_dir() / "encodings"
    command(CASES / "clean.txt", *arguments)
    assert not folder.exists()  # A batch leaves nothing.
    encoded.clear()
    first = command(*arguments, "--novelty", 0.5)
    assert command(*arguments) != first == command(*arguments, "--novelty", 0.5) and len(encoded) == 1
    (stored,) = folder.iterdir()
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700 and SENTENCES[0][:12].encode() not in stored.read_bytes()
    stored.write_bytes(b"damaged")
    assert command(*arguments, "--novelty", 0.5) == first


def test_a_users_own_sentences_and_pages_are_kept(summarizer):
    (result,) = summarizer([["No stop here", "Two. In one."]], extractive=True)
    assert result.evidence_texts == ["No stop here", "Two. In one."]
    paged = summarizer(Document("a.pdf", "One is here.\n\nTwo is there.", page_starts=[0, 14, 14]), extractive=True)
    assert as_text(paged, True, False, False) == "One is here. (page 1)\nTwo is there. (page 3)"


def test_another_language_is_pointed_out(summarizer):
    text = "Le village a acheté son barrage pour que les habitants ne perdent pas le lac qui est dans la vallée."
    assert "not seem to be English" in summarizer(text, extractive=True).warnings[0]
    assert not summarizer(CLEAN, extractive=True).warnings
