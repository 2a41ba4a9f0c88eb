import hashlib
import io
import json
import tarfile

import pytest

from esca_jax import train
from evisum_core.data.corpus import Corpus
from evisum_core.data.nyt import summary_lines
from evisum_core.data.raw import as_json_lines
from evisum_core.errors import InputError
from tests.helpers import ROOT, read_metrics, training_arguments

STORY = "The dam was\nsold on Monday.\n\nIt cost £2.\n\n@highlight\n\nDam sold\n\n@highlight\n\nMayor: 'Cheap!'\n"
CLAUSES = [f"Town council votes to repair bridge number {n} before the coming winter" for n in range(5)]


def rows(folder, split):
    return [json.loads(line) for line in (folder / f"{split}.jsonl").read_text().splitlines()]


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())


def nitf(date, abstract=None):
    abstract = "; ".join([*CLAUSES, "photo of the mayor", "map (M)"]) if abstract is None else abstract
    return f"""<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE nitf SYSTEM "nitf-3-3.dtd">
<nitf><head><pubdata date.publication="{date}T000000"/></head><body>
<body.head><hedline><hl1>Bridges &amp; Bills</hl1></hedline>
{abstract and f"<abstract><p>{abstract}</p></abstract>"}</body.head>
<body.content><block class="lead_paragraph"><p>The council met.</p></block>
<block class="full_text"><p>The council met.</p><p>It votes to repair <org>the café</org> bridge</p></block>
</body.content></body></nitf>""".encode()


def packed(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


ARTICLES = {
    "1.xml": nitf("20061231"),
    "2.xml": nitf("20030101"),
    "3.xml": nitf("20070101"),
    "4.xml": nitf("20021231"),
    "5.xml": nitf("20040101", ""),
    "6.xml": nitf("20040101", "; ".join(CLAUSES[:3])),
    "7.xml": nitf("20040101", "; ".join(["Reader's letter on the vote", *CLAUSES])),
}


@pytest.mark.parametrize(
    "files",
    [
        {f"data/2004/01/01/{name}": content for name, content in ARTICLES.items()},
        {"data/2004/01.tgz": packed(ARTICLES | {"._1.xml": b"\0"})},
        {"corpus.tgz": packed({"data/2004/01.tgz": packed(ARTICLES), "README": b"Text."})},
    ],
    ids=["unpacked", "by month", "whole"],
)
def test_nyt50_is_filtered_and_split_by_date(tmp_path, capsys, files):
    for name, content in files.items():
        write(tmp_path / name, content)
    folder = as_json_lines(tmp_path, "nyt50")
    assert [[row["id"] for row in rows(folder, split)] for split in ("train", "validation", "test")] == [
        ["2"],
        ["1"],
        ["3"],
    ]
    row = rows(folder, "test")[0]
    assert (row["title"], row["document"]) == (
        "Bridges & Bills",
        "The council met.\n\nIt votes to repair the café bridge",
    )
    assert row["summary"].splitlines() == [f"{clause}." for clause in CLAUSES]
    assert capsys.readouterr().err.count("left out") == 4


@pytest.mark.parametrize(
    ("clauses", "is_kept"),
    [
        (["Reviews of three new plays", *CLAUSES], False),
        (["Readers' letters on the vote", *CLAUSES], False),
        (["Mayor is subject of profiles, says aide", *CLAUSES], False),
        (["Mayor names reviewer", *CLAUSES], True),
        (["Mayor orders peer-review", *CLAUSES], True),  # One token.
        (["Mayor visits school", "his letter is read", *CLAUSES], True),  # Only the first clause is searched.
        (["Ann, Bo, Cy and Di's aide write letter", *CLAUSES], True),  # The 8th word is the 11th token.
        (["Ann, Bo and Di's aide write letter", *CLAUSES], False),
        # Each of CLAUSES has 12 words and a full stop.
        ([*CLAUSES[:3], "Mayor's aide, a Democrat, calls it late"], True),  # 43 words, 50 tokens
        ([*CLAUSES[:3], "Mayor's aide, a Democrat calls it late"], False),
    ],
)
def test_nyt50_filters_by_treebank_tokens_without_plurals(tmp_path, clauses, is_kept):
    write(tmp_path / "1.xml", nitf("20070101"))
    write(tmp_path / "2.xml", nitf("20070102", "; ".join(clauses)))
    assert len(rows(as_json_lines(tmp_path, "nyt50", ["test"]), "test")) == 1 + is_kept


def test_an_abstract_loses_its_notes_and_keeps_its_photographers():
    assert summary_lines("Photographer wins top prize (Op-Ed) (S) ; he is 80 (M); photos") == [
        "Photographer wins top prize (Op-Ed).",
        "he is 80.",
    ]


@pytest.mark.slow
def test_the_nyt_config_trains_from_the_archive(tmp_path):
    write(tmp_path / "corpus.tgz", packed(ARTICLES))
    settings = {"train.steps": 2, "data.max_source_tokens": 800}
    config, workdir = ROOT / "configs/nyt50.py", tmp_path / "workdir"
    assert train.main(training_arguments(tmp_path / "corpus.tgz", workdir, "tiny,extractor", config, **settings)) == 0
    assert read_metrics(workdir)[-1]["validation/extract_rouge1"] > 0


def test_stories_are_split_by_folder_or_by_the_lists_of_urls(tmp_path):
    write(tmp_path / "a/train/x.story", STORY)
    write(tmp_path / "a/val/y.story", "\ufeff" + STORY.replace("\n", "\r\n"))
    for name in ("train", "val"):
        write(tmp_path / f"b/url_lists/all_{name}.txt", f"http://news.example/{name}\r\n")
        write(
            tmp_path / f"b/cnn/stories/{hashlib.sha1(f'http://news.example/{name}'.encode()).hexdigest()}.story", STORY
        )
    for layout in "ab":
        folder = as_json_lines(tmp_path / layout, "story")
        found = [(row["document"], row["summary"]) for split in ("train", "validation") for row in rows(folder, split)]
        assert found == [("The dam was\nsold on Monday.\n\nIt cost £2.", "Dam sold.\nMayor: 'Cheap!'")] * 2
        assert as_json_lines(tmp_path / layout, "story") == folder
    write(tmp_path / "a/train/z.story", STORY)
    assert len(rows(as_json_lines(tmp_path / "a", "story"), "train")) == 2


@pytest.mark.parametrize(
    ("reader", "name", "content", "message"),
    [
        ("story", "x.story", STORY, "belongs to no split"),
        ("story", "train/x.story", STORY, "gives no validation rows"),
        ("story", "train/x.story", STORY.encode("cp1252"), "x.story is not UTF-8"),
        ("nyt50", "1.xml", nitf("20040101")[:-9], "1.xml is not valid XML"),
        ("nyt50", "1.xml", nitf("20040101").replace(b"pubdata", b"meta"), "1.xml has no date"),
        ("nyt50", "1.xml", nitf("19990101"), "from before 2003: 1"),
        ("nyt50", "01.tgz", packed(ARTICLES)[:-200], "01.tgz is damaged"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_bad_corpus_is_named(tmp_path, reader, name, content, message):
    write(tmp_path / name, content)
    for _ in range(2):  # A failure leaves nothing in the cache.
        with pytest.raises(InputError, match=message):
            as_json_lines(tmp_path, reader)


def test_json_lines_may_have_the_configs_own_fields(tmp_path):
    (tmp_path / "train.jsonl").write_text('{"body": "Long.", "gist": "Short.", "title": "Other."}\n')
    (tmp_path / "validation.jsonl").write_text('{"document": "Long.", "summary": "Short."}\n')
    corpus, other = (Corpus(str(tmp_path), document_key="body", summary_key=key) for key in ("gist", "title"))
    assert list(corpus.rows("train")) == list(corpus.rows("validation")) == [(1, "Long.", "Short.")]
    assert corpus.fingerprint("train") != other.fingerprint("train")
