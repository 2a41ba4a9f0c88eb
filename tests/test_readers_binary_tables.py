import datetime
import gzip
import io
import json
import random

import arro3.core
import arro3.io
import openpyxl
import pytest
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.styles import Font

from evisum_core.errors import InputError
from tests.reader_support import ACCENTED, brief


def build_workbook(**sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return workbook


def serialize_workbook(workbook):
    workbook.save(file := io.BytesIO())
    return file.getvalue()


def build_parquet(**columns):
    table = arro3.core.Table.from_pydict({name: arro3.core.Array(*column) for name, column in columns.items()})
    arro3.io.write_parquet(table, file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("name", ["a.xlsx", "-"])
def test_workbook_rows_are_documents(read, name):
    rows = [["Document", "Clippings 2024"], [], [None, "ID", "Text"], [None, 7, "Zoë_x000D_\nran."], [None, None, "B."]]
    rows += [[None, datetime.datetime(2024, 3, 1), "C."], [None, 8, "#N/A"], [None, 9, "=A1"]]
    *documents, error_value, formula = brief(read(name, serialize_workbook(build_workbook(News=rows))))
    assert documents == [("7", "Zoë\r\nran."), (5, "B."), ("2024-03-01", "C.")]
    assert "sheet 'News', row 7: the document is the error value '#N/A'" in error_value and "is empty" in formula


def test_workbook_reads_visible_sheets_with_the_column(read):
    workbook = build_workbook(Notes=[["Read me"]], A=[["text"], ["A."]], Draft=[["text"], ["X."]], B=[["text"], ["B."]])
    workbook["Draft"].sheet_state = "hidden"
    documents = read("a.xlsx", serialize_workbook(workbook))
    assert brief(documents) == [("A!2", "A."), ("B!2", "B.")] and "'Notes' was left out" in documents[0].warnings[0]
    assert "sheet 'Notes': no column 'body'" in str(read("a.xlsx", serialize_workbook(workbook), "body")[0])


def test_workbook_keeps_inline_meaning(read):
    struck, raised = TextBlock(InlineFont(strike=True), "not "), TextBlock(InlineFont(vertAlign="superscript"), "6")
    workbook = build_workbook(A=[["text"], [CellRichText("It may ", struck, "hold 10", raised, " litres.")], ["Old."]])
    workbook["A"]["A3"].font = Font(strike=True)
    assert brief(read("a.xlsx", serialize_workbook(workbook))) == [(2, "It may hold 10⁶ litres.")]


def test_workbook_xml_limit(read, monkeypatch):
    monkeypatch.setattr("evisum.readers.workbook.MAX_XML_BYTES", 1000)
    assert "MB of XML" in str(read("a.xlsx", serialize_workbook(build_workbook(A=[["text"], ["A."]])))[0])


@pytest.mark.parametrize("name", ["a.parquet", "a.parquet.gz", "-"])
def test_parquet_rows_are_documents(read, name):
    types = arro3.core.DataType
    content = build_parquet(id=([7, None, 9], types.int64()), Text=([ACCENTED, "B.", None], types.string()))
    *documents, error = brief(read(name, gzip.compress(content) if name.endswith(".gz") else content))
    assert documents == [(7, ACCENTED), (2, "B.")] and error.endswith("row 3: the document is empty")


def test_parquet_binary_columns_are_decoded(read):
    binary = arro3.core.DataType.binary()
    content = build_parquet(id=([b"a"] * 600, binary), body=(["Zoë".encode()] * 600, binary))
    assert json.dumps(brief(read("a.parquet", content, "body"))) == json.dumps([("a", "Zoë")] * 600)
    assert "no column 'document'" in str(read("a.parquet", content)[0])


def test_damaged_binary_tables_give_one_line_errors(read):
    rng = random.Random(0)
    files = {
        "a.xlsx": serialize_workbook(build_workbook(A=[["text"], ["A."]])),
        "a.parquet": build_parquet(text=(["A."], arro3.core.DataType.string())),
    }
    for name, content in files.items():
        for _ in range(40):
            offset = rng.randrange(len(content))
            for item in read(name, content[:offset] + rng.randbytes(3) + content[offset + 3 :]):
                assert str(item).startswith(name) and str(item).isprintable() if isinstance(item, InputError) else item
