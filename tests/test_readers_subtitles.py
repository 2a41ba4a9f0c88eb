import pytest

from evisum.blocks import BlockKind
from evisum.readers import read_documents
from evisum_core.text import sentence_spans
from tests.reader_support import READER_CASES


def build_track(suffix, cues):
    separator = "," if suffix == "srt" else "."
    blocks = (
        f"{index + 1}\n00:00:{index:02}{separator}000 --> 00:00:{index + 1:02}{separator}000\n{text}\n\n"
        for index, text in enumerate(cues)
    )
    return "WEBVTT\n\n" * (suffix == "vtt") + "".join(blocks)


def locate_sentences(document):
    """Returns each sentence with the speaker and the time of the block in which it starts."""
    return [
        (document.text[start:end], *[block for block in document.blocks if block.start <= start][-1][2:])
        for start, end in sentence_spans(document.text)
    ]


def test_meeting_sentences_span_cues():
    (document,) = read_documents(str(READER_CASES / "meeting.vtt"))
    assert {block.kind for block in document.blocks} == {BlockKind.TURN}
    sentences = locate_sentences(document)
    assert sentences[1][0] == "The main thing today is whether we delay the billing release."
    assert sentences[-1][0] == "Tomas will fix the rounding, and Ida will call both customers today."
    assert [sentence[1:] for sentence in sentences] == [
        ("Nora Quill", "00:00:01"),
        ("Nora Quill", "00:00:01"),
        ("Tomas Vell", "00:00:09"),
        ("Ida Brandt", "00:00:18"),
        ("Nora Quill", "00:00:27"),
        ("Nora Quill", "00:00:32"),
    ]


@pytest.mark.parametrize(
    ("suffix", "cues"),
    [
        ("vtt", ["<v Nora>We ship", "in May.</v> <v.loud Ida>Good", "<v Nora>Thanks."]),
        ("vtt", ["Nora: We ship", "Nora: in May.\nIda: Good", "Nora: Thanks."]),
        ("srt", ["Nora: We ship", "in May.\n- Ida: Good", ">> Nora:\nThanks."]),
    ],
)
def test_speakers_are_recognized(read, suffix, cues):
    (document,) = read(f"a.{suffix}", build_track(suffix, cues))
    expected = [("We ship in May.", "Nora", "00:00:00"), ("Good", "Ida", "00:00:01"), ("Thanks.", "Nora", "00:00:02")]
    assert locate_sentences(document) == expected


@pytest.mark.parametrize("suffix", ["vtt", "srt"])
@pytest.mark.parametrize(
    ("cues", "expected"),
    [
        (["<i>It was</i>", "p < 0.05 and x > 3."], "It was p < 0.05 and x > 3."),
        (["It may <s>not </s>hold 10<sup>6</sup> litres."], "It may hold 10⁶ litres."),
        (["It fell to", "-20 degrees."], "It fell to -20 degrees."),
        (["- Ready\n- Not yet"], "Ready\n\nNot yet"),
        (["Warning: it is hot.", "The point is: wait.", "Go."], "Warning: it is hot. The point is: wait. Go."),
        (["No.", "No.", "No."], "No. No. No."),
        (["so today", "so today\nwe talk", "we talk", "we talk\nabout bees"], "so today we talk about bees"),
    ],
)
def test_cue_text_keeps_its_meaning(read, suffix, cues, expected):
    assert read(f"a.{suffix}", build_track(suffix, cues))[0].text == expected


def test_vtt_metadata_is_not_text(read):
    content = "WEBVTT\nKind: captions\n\nNOTE private\n\n01:02:03.000 --> 01:02:04.000 align:start\n"
    (document,) = read("a.vtt", content + "Q&amp;A<01:02:03.500><c> now</c>\n")
    assert locate_sentences(document) == [("Q&A now", None, "01:02:03")]


@pytest.mark.parametrize("suffix", ["vtt", "srt"])
def test_malformed_cue_is_an_error(read, suffix):
    (error,) = read(f"a.{suffix}", build_track(suffix, ["One."]) + "2\n00:00:7 -> later\nTwo.\n")
    assert "is not valid" in str(error) and "00:00:7" in str(error)
