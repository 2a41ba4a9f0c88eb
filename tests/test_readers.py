import csv
import gzip
import io
import json
import os
import random
import subprocess
import sys

import pytest

from evisum.documents import MAX_CHARACTERS
from evisum.language import is_plainly_not_english
from evisum.readers import read_documents, read_text
from evisum_core.errors import InputError
from tests.pdf_support import build_pdf, draw_helvetica
from tests.reader_support import (
    ACCENTED,
    ARTICLE,
    CASES,
    LOCK,
    SCAN,
    archive,
    brief,
    paragraph,
    random_words,
    run,
    word_file,
)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["a.txt", "notes", "-"])
def test_plain_text_is_decoded_with_its_line_ends(read, name, encoding):
    assert brief(read(name, ACCENTED.encode(encoding))) == [(name, ACCENTED)]


@pytest.mark.parametrize(
    "text",
    [
        (CASES / "markup_in_text.txt").read_text(encoding="utf-8"),
        "Send charset=windows-1252 for Zoë’s “café”.",
        "It holds images, text, and tables.\nMore follows.",
        "[1] A note.",
        "<mask> is a token.",
        "From: Anna\nTo: Ben\nSubject: Lunch\n\nAt noon.",
        "From Monday on\nNote: we close early.",
        "The header is:\nid,text\nand rows follow.",
    ],
)
def test_text_that_mentions_a_format_is_text(read, text):
    assert brief(read("-", text)) == [("-", text)]


def test_a_story_loses_its_highlights_and_read_text_does_not(read):
    assert brief(read("a.story", "It ran.\n\n@highlight\n\nRan")) == [("a.story", "It ran.\n\n")]
    assert read_text("a.story").endswith("Ran")
    with pytest.raises(InputError, match="missing.txt cannot be read: No such file"):
        read_text("missing.txt")


def test_no_reader_loses_a_character(read):
    rng = random.Random(0)
    for _ in range(8):
        blocks = [" ".join(random_words(rng, rng.randint(1, 30))) for _ in range(rng.randint(1, 6))]
        text = "\n\n".join(blocks)
        csv.writer(table := io.StringIO()).writerows([["text"], [text]])
        files = {
            "a.txt": text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"])),
            "a.md": text,
            "a.html": f"<article>{''.join(f'<p>{block}</p>' for block in blocks)}</article>",
            "a.docx": word_file("".join(paragraph(run(block)) for block in blocks)),
            "a.jsonl": json.dumps({"text": text}, ensure_ascii=rng.random() < 0.5),
            "a.csv": table.getvalue(),
        }
        assert {name: read(name, content)[0].text for name, content in files.items()} == dict.fromkeys(files, text)


def test_damaged_files_give_documents_or_one_line_errors(read):
    rng = random.Random(0)
    files = {
        "a.pdf": build_pdf(draw_helvetica(["One line", "and another."])),
        "a.docx": word_file(paragraph(run("Text."))),
        "a.html": b"<html><body><table><tr><td>A &#1; b</td></tr></table><p>Text.</p></body></html>",
        "a.md": b"---\na: b\n---\n# A\n\n| a |\n|---|\n| <b>c</b> |\n",
        "a.csv": b'id,text\n1,"A, b."\n2,C.\n',
        "a.tsv": "id\ttext\n1\tA.\n".encode("utf-16"),
        "a.jsonl.gz": gzip.compress(b'{"text": ["A.", "B."]}\n', mtime=0),
    }
    for name, content in files.items():
        for _ in range(25):
            at = rng.randrange(len(content))
            rest = content[at + 3 :] if rng.random() < 0.7 else b""
            items = read(name, content[:at] + rng.randbytes(3) + rest)
            assert items
            for item in items:
                is_error = isinstance(item, InputError)
                assert str(item).startswith(name) and str(item).isprintable() if is_error else item.text.strip()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", b" \n", "is empty"),
        ("a.pdf", b"", "is empty"),
        ("a.pdf", build_pdf(""), "is empty"),
        ("a.docx", word_file(""), "is empty"),
        ("a.jsonl", b"\n", "is empty"),
        ("a.csv", b"id,text\n", "no rows"),
        ("a.png", b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "binary"),
        ("a.csv", bytes(range(256)), "binary"),
        ("a.pdf", build_pdf(SCAN), "is scanned"),
        ("a.pdf", build_pdf(*[SCAN + "\n" + draw_helvetica(["Scanned with a phone"], y=20)] * 2), "is scanned"),
        ("a.pdf", build_pdf(draw_helvetica(["Secret."]), trailer=LOCK), "is encrypted"),
        ("a.pdf", b"%PDF-1.4 text", "is damaged"),
        ("a.docx", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "is encrypted"),
        ("a.docx", b"Plain text.", "is not a DOCX"),
        ("a.docx", archive("xl/workbook.xml"), "other than DOCX"),
        ("a.xlsx", archive("xl/workbook.xml"), "is damaged"),
        ("a.xls", b"Text.", ".xls files are not read"),
        ("a.parquet", b"Text.", "not Parquet"),
        ("a.vtt", b"Text.", "not valid WebVTT"),
        ("a.vtt", b"WEBVTT\n", "is empty"),
        ("a.srt", b"Text.", "not valid SubRip"),
        ("a.json", b"[]", "is empty"),
        ("a.txt", rb"{\rtf1 Text.}", "is RTF"),
        ("a.txt", b'<?xml version="1.0"?><a>Text.</a>', "is XML"),
        ("a.md", b"```\nx = 1\n```", "no text but 1 code block"),
        ("a.html", b"<html><body><noscript>Turn on scripts.</noscript><div></div></body></html>", "has no text"),
        ("a.html", b"<div>" * 5000 + b"Text.", "deep|depth"),
        ("a.csv", b"kind,body\narticle,A.\ntext,B.\n", "among 'kind', 'body'; name one with --column"),
        ("a.csv", b"Article,Text\nA.,B.\n", r"several columns .*'Article', 'Text'.*--column"),
        ("a.jsonl.gz", gzip.compress(b'{"text": "A."}')[:-9], "cannot be read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_gets_one_line_with_its_cause(read, name, content, cause):
    (error,) = read(name, content)
    with pytest.raises(InputError, match=rf"^{name}.*({cause}).*\Z"):
        raise error


def test_size_is_refused_without_reading_on(read, monkeypatch):
    class Endless(io.RawIOBase):
        def readable(self):
            return True

        def readinto(self, buffer):
            buffer[:] = b"y" * len(buffer)
            return len(buffer)

    assert "the limit is 12,000,000" in str(read("a.md", "a" * (MAX_CHARACTERS + 1))[0])
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(Endless())))
    assert brief(read_documents("-")) == ["standard input is larger than 48 MB, the limit for its format"]


@pytest.mark.parametrize("name", ["-", "a.txt"])
@pytest.mark.parametrize(
    "content",
    [
        build_pdf(draw_helvetica(["It ran."])),
        word_file(paragraph(run("It ran."))),
        "<!-- saved -->\n<!DOCTYPE html><html><body><p>It <b>ran</b>.</p></body></html>",
        "<p>It ran.</p>",
        '{"document": "It ran."}\n',
        "id,text\n1,It ran.\n",
        gzip.compress(b"It ran."),
        '[\n {"text": "It ran."}\n]',
        "An export\n\nid;text\n1;It ran.\n",
        "WEBVTT\n\n00:01.000 --> 00:02.000\nIt ran.\n",
        "1\n00:00:01,000 --> 00:00:02,000\nIt ran.\n",
        "MIME-Version: 1.0\nFrom: a@example.org\n\nIt ran.\n",
        "From a@example.org Mon Mar 4 2024\nFrom: a@example.org\n\nIt ran.\n",
    ],
    ids=["pdf", "docx", "page", "fragment", "jsonl", "csv", "gzip", "json", "titled_csv", "vtt", "srt", "eml", "mbox"],
)
def test_content_is_known_without_its_suffix(read, name, content):
    assert [document.text for document in read(name, content)] == ["It ran."]


def test_a_folder_is_read_in_order_without_what_is_not_a_document(tmp_path):
    names = ["b.txt", "a/z.txt", "c.html", "c_files/x.txt", ".git/x", ".x", "~$a.docx", "out.txt", "d\ne.rtf", "f.txt"]
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("It ran.")
    (tmp_path / "e").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "g")
    (tmp_path / "h").mkdir()
    a, b, c, d, e, f, g = read_documents(str(tmp_path), skip={(tmp_path / "out.txt").resolve()})
    assert [x.id for x in (a, b, c, f)] == [str(tmp_path / name) for name in ("a/z.txt", "b.txt", "c.html", "f.txt")]
    assert r"d\ne.rtf" in str(d) and "not a regular file" in str(e) and "not a regular file" in str(g)
    assert brief(read_documents(str(tmp_path / "h"))) == [f"{tmp_path / 'h'} is a folder with no files to read"]


def test_plain_text_imports_no_other_reader():
    script = "import sys, evisum.readers as r; list(r.read_documents(sys.argv[1])); print(*sys.modules)"
    command = [sys.executable, "-c", script, CASES / "clean.txt"]
    modules = subprocess.run(command, capture_output=True, text=True, check=True, cwd=CASES.parent.parent).stdout
    slow = {"docx", "jax", "lxml", "markdown_it", "openpyxl", "pypdfium2", "trafilatura", "webvtt"}
    assert not {"arro3", *slow} & set(modules.split())


@pytest.mark.parametrize(
    "text",
    [
        "Les trains de nuit reviendront en mai dans la vallée, et les billets ne sont pas chers pour une famille.",
        "Der Nachtzug wird im Mai wieder fahren, und die Karten sind für eine Familie nicht teuer.",
        "Los trenes nocturnos volverán en mayo, y los billetes no son caros para una familia con niños.",
        "De nachttrein komt in mei terug, en het kaartje is niet duur voor een gezin dat op reis gaat.",
        "Ночные поезда вернутся в мае.",
        "夜行列車は五月に戻ってきます。",
        "रात की रेलगाड़ी मई में लौटेगी।",
    ],
)
def test_other_languages_are_noticed(text):
    assert is_plainly_not_english(text) and is_plainly_not_english(f"{text} " * 5000)


@pytest.mark.parametrize(
    "text",
    [
        ARTICLE,
        "",
        "Trains return.",
        "2021 | 39.5 | 120\n2022 | 41.0 | 125",
        "José de la Cruz, Zoë van der Berg, Ömer Çelik, Luís dos Santos, Anaïs du Pré, Jürgen von Müller",
        "The sign said 夜行列車 in red.",
        "She ordered crème brûlée, pâté and a café au lait, and he had the soupe à l'oignon with it.",
        "α = 0.5, β = 0.9, γ = 2",
        "example.com/en/des/una example.se/om/att/och",
    ],
)
def test_english_and_neutral_texts_raise_no_alarm(text):
    assert not is_plainly_not_english(text)
