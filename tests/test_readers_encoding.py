import csv
import gzip
import io
import json
import os
import random
import re
from pathlib import Path

import pytest

from evisum.readers import read_documents
from evisum.readers.encoding import decode
from evisum_core.errors import InputError
from tests.reader_support import ACCENTED, ARTICLE, READER_CASES, brief, random_words

ENGLISH = ARTICLE.encode("ascii", "ignore").decode()
POLISH = "Stocznia w Łodzi podpisała umowę, a prom wypłynie już w przyszłym miesiącu."
RUSSIAN = "Паром вернётся в мае, и билеты не подорожают."


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("enc_cp1251.txt", "The report by Иван Петров was published in Москва."),
        ("enc_mac_roman.csv", "The café’s owner said “it costs £20” — no more."),
        ("meta_charset.html", "The yard in Łódź is run by Paweł Wiśniak"),
    ],
)
def test_encoding_cases(name, expected):
    (document,) = read_documents(str(READER_CASES / name))
    assert expected in document.text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (POLISH, "cp1250"),
        (RUSSIAN, "cp1251"),
        (RUSSIAN, "koi8-r"),
        (ACCENTED, "mac-roman"),
        (ACCENTED, "utf-16-le"),
        (ACCENTED, "utf-32"),
        ("夜行列車は五月に戻ってきます。料金は変わりません。", "cp932"),
        (ENGLISH * (300_000 // len(ENGLISH)) + ACCENTED, "utf-8"),
        (ENGLISH * (300_000 // len(ENGLISH)) + ACCENTED, "cp1252"),
    ],
    ids=lambda value: value[-10:],
)
def test_decode_detects_encoding(text, encoding):
    assert decode(text.encode(encoding), "a") == text


@pytest.mark.parametrize(
    "text", ["It’s open on Sundays.", "A ticket costs £200.", "café", "5 °C", "€20", "Müller", "“Hi”", "–"]
)
def test_decode_short_windows_1252(text):
    assert decode(text.encode("cp1252"), "a") == text


def test_valid_utf8_is_read_as_utf8():
    rng = random.Random(0)
    texts = ["+/v8 a", "~{<:Ky2;S{#~}", "\x1b[31mred\x1b[0m", "Ã©"]
    for text in texts + [" ".join(random_words(rng, rng.randint(1, 4))) for _ in range(200)]:
        assert decode(text.encode(), "a") == text


@pytest.mark.parametrize(
    ("charset", "text"),
    [("iso-8859-5", "Москва"), ("iso-8859-15", "€5"), ("windows-1250", "ř"), ("iso-2022-jp", "夜行列車")],
)
@pytest.mark.parametrize("padding", [0, 1000])
def test_declared_charset_is_used(charset, text, padding):
    page = f'<html>{" " * padding}<meta http-equiv="Content-Type" content="text/html; charset={charset}"><p>{text}'
    assert decode(page.encode(charset), "a", is_html=True) == page


@pytest.mark.parametrize("charset", ["utf-8", "iso-8859-1", "unknown"])
def test_wrong_declaration_does_not_garble_windows_1252(charset):
    page = f'<meta charset="{charset}"><p>{ENGLISH}{ACCENTED}'
    assert decode(page.encode("cp1252"), "a", is_html=True) == page


def test_damaged_utf8_is_rejected():
    with pytest.raises(InputError, match="its encoding is damaged"):
        decode(ACCENTED.encode() + b"\ncaf\xe9", "a")


@pytest.mark.parametrize(("text", "encoding"), [(POLISH, "cp1250"), (RUSSIAN, "cp1251"), (ACCENTED, "mac-roman")])
def test_csv_encoding_is_detected_from_all_rows(read, text, encoding):
    texts = ["Plain."] * 5000 + [max(text[:12].split(), key=lambda word: not word.isascii()), text]
    csv.writer(file := io.StringIO()).writerows([["text"], *zip(texts)])
    assert [document.text for document in read("a.csv", file.getvalue().encode(encoding))] == texts


def test_csv_may_mix_utf8_rows_with_others(read):
    content = "id,text\n1,It’s a café.\n".encode() + "2,It’s a café.\n".encode("cp1252")
    assert brief(read("a.csv", content)) == [("1", "It’s a café."), ("2", "It’s a café.")]


@pytest.mark.skipif("EVISUM_TEST_CNNDM" not in os.environ, reason="needs EVISUM_TEST_CNNDM")
def test_decode_windows_1252_articles():
    with gzip.open(Path(os.environ["EVISUM_TEST_CNNDM"], "test.jsonl.gz")) as file:
        articles = [json.loads(line)["document"].encode("cp1252", "replace").decode("cp1252") for line in file]
    for article in (article for article in articles if not re.search("[ÃÂ]|â€", article)):  # Those are mojibake.
        assert decode(article.encode("cp1252"), "a") == article
