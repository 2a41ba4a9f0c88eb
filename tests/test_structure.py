"""Block kinds and locations in results, and what they keep out of the evidence."""

import json
import textwrap

import pytest

from evisum import cli
from evisum.blocks import BlockKind, BlockText, join_blocks
from evisum.documents import Document
from evisum.report import as_text
from evisum.structure import locate_sentences
from evisum_core.text import sentence_spans
from tests.helpers import write_rows
from tests.reader_support import READER_CASES

TEXT, BLOCKS = join_blocks(
    [
        BlockText("Harbor news", BlockKind.TITLE),
        BlockText("Some like an old bridge. Some pass an old market."),
        BlockText(""),
        BlockText("Closures", BlockKind.HEADING),
        BlockText("Officials closed the harbor on Monday.", BlockKind.CAPTION),
        BlockText("Some paint an old tunnel.", BlockKind.TURN, "Anna", "00:01:05"),
        BlockText("Officials sold the school on Friday.", BlockKind.REFERENCE),
    ]
)
DOCUMENT = Document("news", TEXT, blocks=BLOCKS)
BODY = [1, 2, 5]


def list_kinds(text):
    return [location.kind for location in locate_sentences(Document(0, text), sentence_spans(text))]


def test_a_result_has_each_sentences_kind_and_location(summarizer):
    result = summarizer(DOCUMENT, extractive=True)
    sentences = json.loads(result.to_json())["sentences"]
    assert [s["kind"] for s in sentences] == [
        "title",
        "paragraph",
        "paragraph",
        "heading",
        "caption",
        "turn",
        "reference",
    ]
    assert [s["section"] for s in sentences] == ["Harbor news"] * 3 + ["Closures"] * 4
    assert "Some paint an old tunnel. (Anna, 00:01:05)" in as_text(result, True, False, False).splitlines()


@pytest.mark.parametrize(
    ("controls", "required", "count"),
    [
        ({}, BODY, 3),
        ({"sentences": 3}, BODY, 3),
        ({"pin": [4]}, [*BODY, 4], 4),
        ({"sentences": 5}, BODY, 5),
        ({"budget": 1}, BODY, 7),
        ({"ban": BODY}, [0, 3, 4, 6], 4),
    ],
)
def test_headings_captions_and_references_are_evidence_only_on_request(summarizer, controls, required, count):
    selected = summarizer(DOCUMENT, extractive=True, **controls).quotations
    assert set(required) <= set(selected) and len(selected) == count


def test_plain_text_has_kinds_however_it_is_wrapped():
    paragraphs = [
        "Annual report",
        "The dam was sold to the village in May after long talks. It needs repairs before the winter comes.",
        "Figure 1: The dam as seen from the east bank on a bright morning. The lake is behind it.",
        "- Repair the gate\n- Paint the rail",
        "References",
        "Reed, A. Dams of the north, second edition, with maps and tables.",
    ]
    expected = ["heading", "paragraph", "paragraph", "caption", "caption", "list_item", "list_item", "heading"]
    for width in (40, 72, 999):
        lines = (textwrap.fill(line, width) for line in "\n\n".join(paragraphs).split("\n"))
        kinds = list_kinds("\n".join(lines).replace("\n", "\r\n"))
        assert kinds[:8] == expected and set(kinds[8:]) == {"reference"}


def test_short_notes_are_not_headings():
    assert set(list_kinds("Call the bank\n\nBuy paint\n\nFix the gate\n\nBook a train")) == {"paragraph"}


def test_ids_and_text_cannot_act_on_a_terminal_or_forge_a_line(command):
    status, output, errors = command(READER_CASES / "esc.jsonl", "--extractive", "--max-words", 12)
    assert status == 1 and not set(output + errors) & set("\x1b\x07\x9b\u202e")
    assert [line[:4] for line in output.splitlines() if line.startswith("==")] == ["== a", "== c"]
    assert len(errors.splitlines()) == 2 and "\\x0aerror: fake" in errors


@pytest.fixture
def score(tmp_path, capsys):
    def compute_rouge1(data, predictions):
        options = [f"--predictions={predictions}", f"--output={tmp_path}/out", "--format=json", "--baselines"]
        status, (output, errors) = cli.main(["evaluate", str(READER_CASES / data), *options]), capsys.readouterr()
        return errors if status else json.loads(output)["systems"][0]["measures"]["rouge1"]["mean"]

    return compute_rouge1


def test_references_beside_predictions_are_not_scored(score, tmp_path):
    # "the" is shared with two references of five words.
    assert score("eval_data.jsonl", READER_CASES / "eval_generated.jsonl") == pytest.approx(100 * (2 / 9 + 2 / 9) / 3)
    rows = map(json.loads, (READER_CASES / "eval_data.jsonl").read_text().splitlines())
    write_rows(tmp_path / "other.jsonl", [row | {"output": "Nothing of the kind."} for row in rows])
    assert 'holds the references. If "output" is to be scored' in score("eval_data.jsonl", tmp_path / "other.jsonl")


def test_chinese_is_scored_by_character(score):
    assert score("rouge_chinese.jsonl", READER_CASES / "rouge_chinese.txt") == pytest.approx(100 * 6 / 7)
