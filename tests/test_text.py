import random

import numpy as np
import pytest

from evisum_core.text import collapse_spaces, sentence_spans, sentence_texts, summary_sentences
from evisum_core.tokenizer import Tokenizer
from evisum_core.windows import Framing, Layout, Window, frame, framed_length, scoring_windows, split_windows
from tests.helpers import ARTICLE, TOKENIZER_FOLDER, case, wordpiece

PIECES = [*"aZ9.!?\"'()…。é😀\u0301\0\ufeff\xa0\u2028\u2029\t\r\n", "  ", ". ", "\n\n", " The", " Dr. ", "</s>", "नमस्ते"]


@pytest.fixture(scope="module")
def tokenizer():
    return Tokenizer.pretrained(TOKENIZER_FOLDER)


def random_texts():
    rng = random.Random(0)
    return ["".join(rng.choices(PIECES, k=rng.randint(0, 60))) for _ in range(300)]


def test_an_uncased_summary_is_split_as_the_cased_one():
    sentences = [
        "The U.S. paid $3.5 million to Mr. Reed on Monday.",
        "Repairs began in 1999.",
        '"It took a week," he said.',
        'She answered: "It will hold for life."',
        "The cost rose to 12,000.",
        "Nobody at example.com objected.",
    ]
    uncased = wordpiece(sentences)
    expected = [uncased.decode(uncased.encode(sentence)) for sentence in sentences]
    assert summary_sentences(" ".join(expected)) == expected


def test_splitting_an_uncased_summary_loses_nothing():
    rng = random.Random(0)
    for _ in range(300):
        line = " ".join(["a", *rng.choices(['"', '" .', "'", "day.", "ß", "2.", "5", "(", "it", "!", "u. s."], k=20)])
        assert " ".join(summary_sentences(line)) == line


def test_spans_are_ordered_and_lose_nothing():
    for text in [*random_texts(), case("reference_marks.txt")]:
        offsets = [offset for span in sentence_spans(text) for offset in span]
        assert offsets == sorted(set(offsets))
        assert " ".join(sentence_texts(text)) == collapse_spaces(text)


def test_spans_hold_every_character_of_any_unicode_text():
    rng = random.Random(0)
    spaces = [chr(code) for code in range(0x3001) if chr(code).isspace()]
    ranges = [(0, 0x80), (0x80, 0x3100), (0x3100, 0xD800), (0xE000, 0x110000)]
    for _ in range(500):
        pool = [*PIECES, *spaces, *(chr(rng.randrange(*bounds)) for bounds in ranges * 15)]
        text = "".join(rng.choices(pool, k=rng.randint(0, 200)))
        spans = sentence_spans(text)
        offsets = [offset for span in spans for offset in span]
        assert offsets == sorted(set(offsets))
        covered = {at for span in spans for at in range(*span)}
        blank = {at for at, character in enumerate(text) if character.isspace() or character == "\ufeff"}
        assert covered | blank == set(range(len(text)))
        assert not blank & {at for start, end in spans for at in (start, end - 1)}


def test_wrapping_line_ends_and_a_byte_order_mark_change_no_sentence():
    clean = sentence_texts(case("clean.txt"))
    assert len(clean) == 18
    assert sentence_texts(case("hard_wrapped_crlf.txt")) == clean
    assert sentence_texts(case("hard_wrapped_crlf.txt").replace("\r\n", "\r")) == clean


def test_a_stray_quote_swallows_nothing():
    assert len(sentence_spans(case("unclosed_quote.txt"))) == 18


def test_a_blank_line_ends_a_sentence_and_an_abbreviation_does_not():
    text = "A heading\r\n \r\nSome metals (e.g. zinc) bend. Others break."
    assert sentence_texts(text) == ["A heading", "Some metals (e.g. zinc) bend.", "Others break."]


def test_reference_marks_and_other_scripts_end_sentences():
    assert sentence_texts("It ended.[1][22] Then more came.[3] Good.") == [
        "It ended.[1][22]",
        "Then more came.[3]",
        "Good.",
    ]
    assert sentence_texts("यह घर है। वह कार है।") == ["यह घर है।", "वह कार है।"]


def test_sentences_tokenize_as_the_whole_text_does(tokenizer):
    for text in [ARTICLE, *random_texts()]:
        tokens = [token for sentence in tokenizer.encode_sentences(sentence_texts(text)) for token in sentence]
        assert tokens == tokenizer.encode(text)
        assert tokenizer.decode(tokens) == collapse_spaces(text)


def test_markup_is_text(tokenizer):
    assert not {0, 1, 2} & set(tokenizer.encode(case("markup_in_text.txt") + " <s> <pad>"))


@pytest.mark.parametrize("framing", Framing)
def test_windows_fit_and_hold_every_token_once(framing):
    rng = random.Random(0)
    for _ in range(200):
        sentences = [rng.choices(range(3, 99), k=rng.choice([0, 1, 5, 14, 40])) for _ in range(rng.randint(1, 12))]
        layout = Layout(framing, rng.randint(8, 40), rng.randint(1, 5))
        rebuilt, pieces = [[] for _ in sentences], [0] * len(sentences)
        for window in split_windows(sentences, layout):
            assert framed_length(window, framing) <= layout.max_tokens
            assert 1 <= len(window.sentences) <= layout.max_sentences
            for index, piece in zip(window.indices, window.sentences, strict=True):
                rebuilt[index] += piece
                pieces[index] += 1
        assert rebuilt == sentences
        assert all(n == 1 for n, s in zip(pieces, sentences, strict=True) if len(s) <= layout.max_tokens - 2)


@pytest.mark.parametrize(
    ("framing", "ids", "markers", "segments"),
    [
        (Framing.PLAIN, [0, 7, 8, 9, 2], [0, 2], None),
        (Framing.MARKED, [0, 7, 8, 0, 9, 2], [0, 3], [0, 0, 0, 1, 1, 1]),
        (Framing.BRACKETED, [0, 7, 8, 2, 0, 9, 2], [0, 4], [0, 0, 0, 0, 1, 1, 1]),
    ],
)
def test_framing(tokenizer, framing, ids, markers, segments):
    source = frame(Window(0, [[7, 8], [9]]), tokenizer, framing, tokens=10, sentences=4)
    assert source.ids[source.mask].tolist() == ids
    assert source.markers[source.sentence_mask].tolist() == markers
    assert [source.ids[source.sentence == index].tolist() for index in range(2)] == [[7, 8], [9]]
    assert segments is None or np.array_equal(source.segment[source.mask], segments)


def test_tokens_spell_their_text_even_when_they_split_a_character():
    tokenizer, text = Tokenizer.pretrained(TOKENIZER_FOLDER), "It’s “Zoë” 🙂."
    assert "".join(tokenizer.decode_each([tokenizer.bos, *tokenizer.encode(text), tokenizer.eos])) == text


@pytest.mark.parametrize("framing", Framing)
def test_later_scoring_windows_begin_with_the_opening(framing):
    rng = random.Random(0)
    for _ in range(200):
        layout = Layout(framing, rng.randint(8, 60), rng.randint(1, 8))
        sentences = [[index] * rng.choice([0, 1, 5, 9, 70]) for index in range(rng.randint(1, 12))]
        windows = list(scoring_windows(sentences, layout))
        assert {index for indices, _ in windows for index in indices} == set(range(len(sentences)))
        for indices, window in windows:
            assert indices == sorted(set(indices)) and (indices[0] == 0 or layout.max_sentences == 1)
            assert all(set(piece) <= {index} for index, piece in zip(indices, window.sentences, strict=True))
            assert framed_length(window, framing) <= layout.max_tokens and len(indices) <= layout.max_sentences


def test_a_very_long_word_can_end_a_sentence():
    word = "www." + "a.!" * 5000 + "/index."
    assert sentence_texts(f"It is at {word} The rest is lost.") == [f"It is at {word}", "The rest is lost."]
