import csv
import io
import json
import random
import tracemalloc

import pytest

from evisum.readers import read_documents
from evisum_core.text import sentence_texts
from tests.reader_support import ACCENTED, READER_CASES, brief


def test_bad_json_lines_are_named_and_the_rest_are_read(read):
    lines = [b'{"id": 0, "article": "A."}', b"", b'{"text": "cut', b'{"text": null}', b'{"text": 5}', b'{"x": "A."}']
    lines += [b'{"text": "A.", "article": "B."}', b'{"text": "caf\xe9"}', b'{"Text": "B\xe2\x80\xa8C."}']
    first, *errors, last = brief(read("a.jsonl", b"\r\n".join(lines)))
    assert (first, last) == ((0, "A."), (9, "B\u2028C."))
    causes = ["not valid JSON", "is empty", "is int", "--column", "several columns", "not UTF-8"]
    for number, (error, cause) in enumerate(zip(errors, causes, strict=True), 3):
        assert error.startswith(f"a.jsonl, line {number}: ") and cause in error


def test_split_sentences_are_kept_as_they_are(read):
    (document,) = read("a.jsonl", json.dumps({"document": ["One. Still one", "two"]}).encode("utf-16"))
    assert sentence_texts(document.text, document.sentences) == ["One. Still one", "two"]


def test_the_column_flag_picks_the_text(read):
    assert brief(read("a.jsonl", '{"text": "A.", "body": "B."}', "body")) == [(1, "B.")]
    assert brief(read("-", "Body\nB.\n", "body")) == [(2, "B.")]
    assert "no column 'body' among 'id', 'text'" in str(read("a.csv", "id,text\n1,A.", "body")[0])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("delimiter", ",;\t")
def test_csv_as_spreadsheets_save_it(read, encoding, delimiter):
    long = 'A "long" cell, this; yes.\n' * 8000
    table = [["An export"], [], ["ID", "Größe, cm", " Text "], ["a", "", long], ["", "", ""], ["", "1", ACCENTED]]
    csv.writer(file := io.StringIO(), delimiter=delimiter).writerows(table)
    assert brief(read("a.csv", file.getvalue().encode(encoding))) == [("a", long), (6, ACCENTED)]


def test_a_single_column_needs_no_quotes(read):
    assert brief(read("a.csv", 'text\nOne, two; three.\n"Four, five."\n')) == [
        (2, "One, two; three."),
        (3, "Four, five."),
    ]


def test_an_unclosed_quote_names_every_line_it_takes(read):
    assert "a.csv, lines 2 to 3: a quote is unclosed" in str(read("a.csv", 'id,text\n1,"Cut\n2,Next.\n')[0])


def test_the_lines_of_a_broken_cell_are_not_rows(read):
    error, last = brief(read("a.csv", 'id,text\n1,"One "bad" word\ntwo, more\nthree"\n2,Fine.\n'))
    assert "lines 2 to 4" in error and last == ("2", "Fine.")


def test_bad_csv_rows_are_named_and_the_rest_are_read(read):
    items = brief(read("a.csv", 'id,text\na,"Two\nlines."\nb\nc,One, two.\nd,"Said "no"."\ne,Fine.\nf,"Cut'))
    assert [items[0], items[4]] == [("a", "Two\nlines."), ("e", "Fine.")]
    assert items[1] == "a.csv, line 4 (row 3): the document is empty"
    assert "line 5 (row 4): 3 cells" in items[2] and "line 6 (row 5): a quote" in items[3] and "line 8" in items[5]


@pytest.mark.parametrize(
    ("name", "header", "row"), [("a.csv", "text\n", "{}\n"), ("a.jsonl", "", '{{"text": "{}"}}\n')]
)
def test_rows_stream(tmp_path, name, header, row):
    (tmp_path / name).write_text(header + row.format("word " * 1000) * 1000)
    tracemalloc.start()
    count = sum(len(document.text) for document in read_documents(str(tmp_path / name)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 5_000_000 and peak < 1_000_000


STORIES = [("1", "One story."), ("2", "Another story.")]


def read_case(name, column=None):
    return brief(read_documents(str(READER_CASES / name), column))


@pytest.mark.parametrize("name", ["stray_quote.tsv", "rawquote.tsv"])
def test_tsv_quotes_are_text(name):
    lines = (READER_CASES / name).read_text().splitlines()[1:]
    assert read_case(name) == [tuple(line.split("\t")) for line in lines]


@pytest.mark.parametrize(
    "texts",
    [
        ['"Opened here.', "Plain.", 'Closed here."'],
        ['"Never closed.', "Plain.", "Last."],
        ['"One.', '"Two.', '"Three.'],
        ['"A whole quotation."', 'A 5" disk.'],
    ],
)
@pytest.mark.parametrize("template", ["{id}\t{text}", "{text}\t{id}", "{id}\t{text}\tx"])
def test_tsv_quotes_do_not_merge_rows(read, texts, template):
    rows = [(str(number), text) for number, text in enumerate(texts)]
    content = "".join(template.format(id=id_, text=text) + "\n" for id_, text in [("id", "text"), *rows])
    assert brief(read("a.tsv", content)) == rows


def test_single_column_tsv_quotes_are_text(read):
    assert brief(read("a.tsv", 'text\n"Yes," she said.\n"No.\n')) == [(2, '"Yes," she said.'), (3, '"No.')]


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("titles", [["text"], ["id", "text"], ["text", "id"], ["id", "text", "x"]])
def test_quoted_tsv_round_trips(read, quoting, titles):
    rng = random.Random(0)
    texts = ["A" + "".join(rng.choices(['"', "\n", ", ", "word", "."], k=rng.randint(0, 6))) for _ in range(200)]
    texts += ['"Quoted."', "A\ttab.", "One.\n\tIndented."]
    rows = [[text if title == "text" else "1" for title in titles] for text in texts]
    csv.writer(file := io.StringIO(), delimiter="\t", quoting=quoting).writerows([titles, *rows])
    assert [document.text for document in read("a.tsv", file.getvalue())] == texts


def test_header_cases():
    assert read_case("title_doc2.csv") == read_case("title_body.txt", "body") == STORIES
    assert read_case("title_comma.csv") == STORIES[:1]


@pytest.mark.parametrize(
    "preamble",
    ["Document", "Document,Clippings", "Text, March 2024", "Exported,2024-03-01\nArticle,12", "sep=,", "A; b; c; d"],
)
@pytest.mark.parametrize("header", ["id,text", "date,text", "id, text", '"id","text"'])
@pytest.mark.parametrize("delimiter", ",;\t")
def test_title_lines_are_skipped(read, preamble, header, delimiter):
    if (preamble, header) == ("Document,Clippings", "date,text"):
        preamble += " 2024"  # Without the year, both lines are equally plausible headers.
    items = read("a.csv", f"{preamble}\n{header}\n1,One story.\n".replace(",", delimiter))
    assert [document.text for document in items] == ["One story."]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("text\nText, image, and video\nArticle\n", ["Text, image, and video", "Article"]),
        ("kind,text\narticle,Headline\n", ["Headline"]),
        (",kind,text\n0,article,Headline\n", ["Headline"]),
        ("id,text\n1,A.\nid,text\n2,B.\n", ["A.", "B."]),
    ],
)
def test_data_is_not_mistaken_for_header(read, content, expected):
    assert [document.text for document in read("a.csv", content)] == expected


def test_unquoted_delimiter_is_an_error(read):
    error, document = read_case("trail.csv")
    assert "line 2" in error and "extra field 'with a comma.'" in error and document == STORIES[1]
    error, document = brief(read("a.csv", "id,text,note\n1,One story, with a comma.,\n2,Another story.,Old\n"))
    assert "runs on into the field 'with a comma.'" in error and document == STORIES[1]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_array_items_are_documents(read, encoding):
    items = [{"id": "a", "text": ACCENTED}, {"text": float("nan")}, "Bare.", ["A."], {"document": ["A.", "B."]}]
    assert brief(read("a.json", json.dumps(items, indent=1, ensure_ascii=False).encode(encoding))) == [
        ("a", ACCENTED),
        "a.json, item 2: the document is empty",
        (3, "Bare."),
        "a.json, item 4: an array, where an object or a string is needed",
        (5, "A.\nB."),
    ]


def test_json_file_may_hold_objects(read):
    assert brief(read("a.json", '{\n"text": "A."\n}\n{"text": "B."}')) == [(1, "A."), (2, "B.")]


@pytest.mark.parametrize("tail", ["", ",", ', {"text": "B', ' {"text": "B."}]', ', {"text": B}]'])
def test_broken_json_array_is_an_error(read, tail):
    document, error = brief(read("a.json", '[{"text": "A."}' + tail))
    assert document == (1, "A.") and error.startswith("a.json, item 2: not valid JSON")


def test_json_array_streams(tmp_path):
    texts = ["é" * (index * 37 % 9000 + 1) for index in range(600)]
    (tmp_path / "a.json").write_text(json.dumps([{"text": text} for text in texts]))
    tracemalloc.start()
    is_equal = all(x.text == text for x, text in zip(read_documents(str(tmp_path / "a.json")), texts, strict=True))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert is_equal and peak < 1_000_000


def test_column_option_leaves_prose_alone(read):
    assert brief(read("a.txt", "Yoga\nmind, body, spirit\n", "body")) == [("a.txt", "Yoga\nmind, body, spirit\n")]
