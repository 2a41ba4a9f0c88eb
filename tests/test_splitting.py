import gzip
import json
import random
import re
import textwrap
import time

import pytest

from evisum_core.text import collapse_spaces, detect_line_kind, sentence_spans, sentence_texts
from experiments import sentence_splitting
from tests.helpers import case

PUNCTUATED_TEXTS = [  # "|" replaces the space at each boundary.
    "The wall fell.[xviii]|It was rebuilt.[1a]|It stands.",
    "She went to the bank.|A clerk paid the tax.|It was a win.|Nobody said no.|Stock ran out.",
    "Dr. Ames met Mr. J. R. Okoro and then-Sen. Holt at St. Anne's.|They talked.",
    "It is on Mill St.|The U.S. Navy owns it.|It came from the U.K.|But it broke.",
    "He chairs Ferro Inc. and Tull Co. Holdings.|She left Ferro Inc.|It closed.",
    "Gates open at 9 a.m. Monday.|They shut at 5 p.m.|Guards remain.",
    "By 7 a.m. Ms. Holt had left.|Fog lay on Mt. Kelby.",
    "See Fig. 4, pp. 10-12 and No. 7 in Vol. 2.|The answer was no.|Ten agreed.",
    "It is Patent No. GB2315 of Jan. 5, 1990.|Holt v. The Crown cites it.",
    "Bring rope, tar, etc. if you can.|We lack nails, glue, etc.|Shops are shut.",
    "Ames et al. (2031) found E. coli.|They lacked vitamin D.|Doctors agreed.",
    "It cost $3.50.|4 people paid.|Write to pier@example.org.|Or see example.org/a.html.|Thanks.",
    '"Is it safe?" Ames asked.|"It is!" she said.|"Go on."|He went.',
    "It shut (for good?) in May.|(Nobody knew.)|Boats left.",
    "We waited... and waited . . . for hours.|Then it came....|Nobody cheered.",
    "the food was cold.|we left early!|would i return?|no.",
    "Great service!!!|will come again. :)|Loved the view :)|The staff were kind.",
    "the pier shut in may .|boats left .|nobody came .",
    "The pier was shut by the . Harbor Board after a . survey .|Boats left .",
    "1. Open the valve.|2. Close it.|It was built in 1934.|Nobody knows why.",
    "1) Check the oil|2) Start the pump|3) Wait",
    "• Rope|• Tar",
    "It shut.[1]|It fell.[2][3]|It sank.²|It rose.¹,³|It ended.†|It began.[a]|It is old.",
    'It shut. [1]|He said "no."[2]|It rose 5%.12|It fell.[citation needed]|It is old.',
    "Version 2.4 Beta is in Fig.3 Panel B.|It works.",
    "The pier in winter (pictured)|It shut in May.|Ames called it 'a disgrace'|The board met.",
    "Hi Ana,|Please see example.org for fares|Thanks for asking.",
    "Sent 05/01/2031 9:14 AM|Fares are at https://example.org/fares|The boat is full -----|Ana Reyes",
    'Figure 2 The pier at dawn.|She told The Post about "Leave It to the Sea" and her song We are the tide.',
    "Он ушёл.|Она осталась.|他走了。|她来了。",
]
LAYOUTS = [  # "|" replaces the line break at each boundary.
    "Ferry returns to the island|Mayor Ana Reyes opened the new pier on Friday after two years of repairs.",
    "Island ferry will return in May after two years of repairs|The pier is open.",
    "Fares rise across the U.S.|Operators blame the price of fuel and a shortage of crews.",
    "Results|Passengers preferred the early boat to the late one by a\nwide margin.",
    "Ferry returns|By Ana Reyes|5 May 2031|Boats will sail again from Monday, the council said.",
    "Council approves the budget for a new pier|Storm closes the coast road for a second day|Library extends hours",
    "The board agreed on these points:|- a new pier|- lower fares, which the town council\n  will fund|- a boat",
    "Agenda|1. Apologies|2. Minutes of the last meeting|a) corrections|b) approval|3. Fares",
    "* Rope for the moorings on the north side|* Tar for the hull of the old island boat|The meeting closed.",
    "Speaker 1: we could ask the|Speaker 2: no|Dr. Ames (Chair): order please|Speaker 1: sorry",
    "[00:01:02] Nora: shall we start|[00:01:09] Tomas: yes",
    "Nora: I think that we should keep the price where it is\nuntil the spring|Tomas: why|Nora: costs",
    "From: Ana Reyes|To: Tomas Holt|Subject: Fares",
    "Last night Ana\nReyes said that the pier, which was built by the Harbor\nBoard, would\nreopen in May.",
    "Ana\n Reyes said that the pier would reopen in May after two years of repairs.",
    "He said:\n'The pier will reopen in May after two years of repairs.'",
    "The pier was inspected by Dr.\nAmes, who found rot in eleven of the forty piles that carry the deck.",
]
PROSE = (
    "The pier - built in 1934 by the Kelby Harbor Board - was shut by Lt. Gov. Ana Reyes on May 4. Engineers from "
    "Ferro Inc. told The Kelby Post that 12 piles had failed - some badly. Ms. Reyes told Radio Easton: 'We had no "
    "choice.' Repairs will cost $4 million, and the U.S. Army Corps of Engineers will pay 60 percent of it.\n\n"
    "The award for the design went to Maria Lopez and Tomas Holt of Easton Technical College.\n\n"
    "A Report On The Condition Of The Piles"
)


def wrap_text(text, width, line_end="\n"):
    paragraphs = [textwrap.wrap(paragraph, width, break_on_hyphens=False) for paragraph in text.split("\n\n")]
    return (2 * line_end).join(map(line_end.join, paragraphs))


def split_case(name):
    return sentence_texts(case(f"readers/{name}"))


@pytest.mark.parametrize("marked_text", PUNCTUATED_TEXTS)
def test_punctuation_boundaries(marked_text):
    assert sentence_texts(marked_text.replace("|", " ")) == marked_text.split("|")


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("marked_text", LAYOUTS)
def test_line_break_boundaries(marked_text, line_end):
    text = marked_text.replace("|", "\n").replace("\n", line_end)
    assert sentence_texts(text) == list(map(collapse_spaces, marked_text.split("|")))


def test_ordinary_words_are_not_abbreviations():
    sentences = split_case("missed_ends.txt")
    assert [sentence.split()[-1] for sentence in sentences] == ["tasks.", "them.", "stock.", "more.", "bank.", "in."]


def test_footnote_marks_end_with_their_sentence():
    assert split_case("sentence_ends.txt")[:6] == [
        "The pier shut in May.4",
        "Boats now leave from the slip.",
        "The survey found rot.[4,5]",
        "Repairs will take two years.",
        "The cafe has moved.¹²",
        "Anglers want a new platform.",
    ]


def test_a_missing_space_hides_no_boundary():
    sentences = sentence_texts(case("readers/sentence_ends.txt"))
    assert sentences[6:] == ["The fares are frozen.", "Tickets are sold on board."]


def test_an_identifier_is_no_boundary():
    text = "Pass a pathlib.Path to it, or java.util.List or pandas.DataFrame as is. See example.org and Amazon.Com now."
    assert len(sentence_texts(text)) == 2


@pytest.mark.parametrize(
    ("name", "sentence_count", "kind"),
    [("false_ends.txt", 4, None), ("list.txt", 30, "list_item"), ("meeting_turns.txt", 4, "turn")],
)
def test_each_line_of_case_is_one_sentence(name, sentence_count, kind):
    sentences = split_case(name)
    assert sentences == list(filter(None, case(f"readers/{name}").splitlines()))
    assert list(map(detect_line_kind, sentences)) == [kind] * sentence_count


def test_unpunctuated_text_has_units_of_sentence_length():
    text = case("readers/unpunctuated.txt")
    units = sentence_texts(text)
    assert all(10 <= len(unit.split()) <= 36 for unit in units)
    assert not {unit.split()[-1] for unit in units} & {"the", "a", "and", "to", "of"}
    assert " ".join(units) == collapse_spaces(text)
    assert sentence_texts(wrap_text(text, 42)) == units


def test_long_punctuated_sentence_is_not_divided():
    assert len(sentence_spans("The board approved " + "a new deck for the north pier, " * 15 + "and a boat.")) == 1


@pytest.mark.parametrize("line_end", ["\n", "\r\n", " \n"])
def test_wrapping_changes_no_sentence(line_end):
    for text in [PROSE, case("clean.txt")]:
        expected = sentence_texts(text)
        for width in range(30, 133):
            assert sentence_texts(wrap_text(text, width, line_end)) == expected, width


def test_ragged_line_breaks_change_no_sentence():
    """Daily Mail stories break a paragraph after its first words, and then about every 70 characters."""
    paragraphs = [collapse_spaces(paragraph).split() for paragraph in case("clean.txt").split("\n\n")]
    for count in range(1, 8):
        text = "\n\n".join(
            f"{' '.join(words[:count])}\n{wrap_text(' '.join(words[count:]), 70)}" for words in paragraphs
        )
        assert sentence_texts(text) == sentence_texts(case("clean.txt"))


def test_random_layouts_are_split_losslessly():
    rng = random.Random(0)
    pieces = [*" ".join(PUNCTUATED_TEXTS + LAYOUTS).replace("|", " ").split(), *'.".!?…)(:-•[]²', "٣.", "z."]
    separators = [" "] * 6 + ["", "\n", "\n", "\r\n", "\n\n", "\n  ", "\f", "\x1c", "\u2028", "\ufeff"]
    for _ in range(1000):
        text = "".join(rng.choice(pieces) + rng.choice(separators) for _ in range(rng.randint(0, 80)))
        sentences = sentence_texts(text)
        # The only change is a space after a full stop that lacked one.
        assert all(sentences) and re.fullmatch(r"(?: |(?<=\.))".join(map(re.escape, sentences)), collapse_spaces(text))


@pytest.mark.parametrize(
    "unit", [".", ". ", "a.", "A. ", "[1]", ".[1]", "a ", " ", "\n", "- a\n", "A: b\n", '" ', "1", "A"]
)
def test_time_is_linear(unit):
    def measure_seconds(repeat_count):
        start = time.process_time()
        sentence_spans(f"It ends.\n{unit * repeat_count}) It ends.")
        return time.process_time() - start

    assert measure_seconds(16_000) < 32 * measure_seconds(1_000) + 0.1


@pytest.mark.parametrize(
    ("kind", "sentences"),
    [
        ("list_item", ["- Rope", "•Rope", "  * Rope", "12. Rope", "2.1. Rope", "b) Rope", "(iv) Rope"]),
        (
            "turn",
            ["Nora: Yes.", "Project Manager: Yes.", "SPEAKER 2: Yes.", "[00:10] Zoë: Yes.", "Mr. Holt (Chair): No."],
        ),
        (
            None,
            [
                "",
                "-20 is cold.",
                "1934. It opened.",
                "J. Holt left.",
                "He said: no.",
                "Note: it shut.",
                "At 10:30 we met.",
            ],
        ),
    ],
)
def test_detect_line_kind(kind, sentences):
    assert list(map(detect_line_kind, sentences)) == [kind] * len(sentences)


def test_experiment_prints_precision_and_recall(tmp_path, capsys):
    row = {
        "text": "It shut. It fell. Boats left we stayed",
        "sentences": ["It shut.", "It fell.", "Boats left", "we stayed"],
    }
    (path := tmp_path / "sample.jsonl.gz").write_bytes(gzip.compress(json.dumps(row).encode()))
    assert sentence_splitting.main([str(path)]) == 0
    assert "| sample | 3 | 2 | 1.000 | 0.667 |" in collapse_spaces(capsys.readouterr().out)


def test_experiment_reports_invalid_input(tmp_path, capsys):
    (path := tmp_path / "sample.jsonl").write_text('{"text": "It shut."}')
    assert sentence_splitting.main([str(path)]) != 0
    assert "line 1" in capsys.readouterr().err
    assert sentence_splitting.main([str(tmp_path / "absent.jsonl")]) != 0
