"""Tokens against the text that they came from, and against another vocabulary's."""

import numpy as np
import pytest

from evisum.evidence import evidence_spans
from evisum.result import Evidence, Result, Sentence
from evisum_core.selection import Chosen
from evisum_core.text import sentence_spans, sentence_texts
from evisum_core.tokenizer import Tokenizer
from evisum_core.views import views
from evisum_core.windows import Framing, Layout, Window
from tests.helpers import ARTICLE, TOKENIZER_FOLDER, case, wordpiece

TOKENIZER = Tokenizer.pretrained(TOKENIZER_FOLDER)
ODD = "\ufeff Zoë paid  5\u00a0€\r\nfor 🙂 tea.\n\n\t日本の列車。 The </s> train left."


def spans_of(text, keep):
    sentences = sentence_spans(text)
    tokens = TOKENIZER.encode_sentences(sentence_texts(text))
    kept = [keep(sentence) for sentence in tokens]
    chosen = Chosen([index for index, flags in enumerate(kept) if flags.any()], kept)
    return evidence_spans(text, sentences, chosen, TOKENIZER), tokens, kept


@pytest.mark.parametrize("text", [ODD, case("hard_wrapped_crlf.txt")])
def test_all_tokens_are_all_sentences(text):
    found = spans_of(text, lambda tokens: np.ones(len(tokens), bool))[0]
    assert list(found.values()) == [[span] for span in sentence_spans(text)]


@pytest.mark.parametrize("seed", range(5))
def test_spans_spell_the_kept_tokens(seed):
    rng, text = np.random.default_rng(seed), case("hard_wrapped_crlf.txt").encode("ascii", "ignore").decode()
    found, tokens, kept = spans_of(text, lambda tokens: rng.random(len(tokens)) < 0.2 * seed + 0.1)
    for index, (ids, flags) in enumerate(zip(tokens, kept, strict=True)):
        pieces = [text[start:end] for start, end in found.get(index, [])]
        assert "".join("".join(pieces).split()) == "".join(TOKENIZER.decode(np.array(ids)[flags]).split())
        assert all(piece and piece == piece.strip() for piece in pieces)


def test_a_character_of_several_tokens_is_shown_whole_and_once():
    first, _, third, _ = TOKENIZER.encode("🙂")
    found = spans_of("Tea 🙂 was\r\nhot. No more.", lambda tokens: np.isin(tokens, [first, third]))[0]
    assert found == {0: [(4, 5)]}
    result = Result(0, "Tea 🙂 was\r\nhot.", "", [Sentence(0, 15, True)], [Evidence(4, 5), Evidence(6, 14)], [], [])
    assert result.quotations == {0: "🙂 … was hot"}


def test_each_token_finds_the_word_that_holds_it_in_another_vocabulary():
    sentences, theirs = sentence_texts(ARTICLE)[:3], wordpiece([ARTICLE])
    window, layout = Window(0, TOKENIZER.encode_sentences(sentences)), Layout(Framing.MARKED, 256, 4)
    marked, plain, places = views(window, TOKENIZER, layout, 256, theirs)
    assert [marked.ids[marked.sentence == i].tolist() for i in range(3)] == list(map(theirs.encode, sentences))
    assert marked.ids[marked.markers[:3]].tolist() == [theirs.bos] * 3
    for at in np.flatnonzero(plain.sentence >= 0):
        assert marked.sentence[places[at]] == plain.sentence[at]
        assert TOKENIZER.pieces[plain.ids[at]].strip().lower()[-1:] in theirs.pieces[marked.ids[places[at]]]


def test_what_outgrows_its_room_in_another_vocabulary_is_still_scored():
    ours, theirs = Tokenizer.learned(["-" * 64] * 9, 300), wordpiece(["a - b"])
    window = Window(0, ours.encode_sentences(["a b", "-" * 256, "\u200b", "b"]))
    marked, plain, places = views(window, ours, Layout(Framing.MARKED, 24, 4), 24, theirs)
    content = plain.sentence >= 0
    assert marked.mask.all() and len(marked.ids) == 30
    assert marked.sentence[places[content]].tolist() == plain.sentence[content].tolist()
