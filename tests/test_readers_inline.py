import pytest

from evisum.readers.inline import render_subscript, render_superscript
from evisum.readers.numbering import format_number
from evisum.readers.symbols import decode_symbols
from evisum_core.text import sentence_texts


@pytest.mark.parametrize(
    ("preceding_text", "text", "expected"),
    [
        *[("holds 10", "6", "⁶"), ("10", "−3", "⁻³"), ("5 m", "2", "²"), ("9 km", "2 ", "² "), ("R", "2", "²")],
        *[("E=mc", "2", "²"), ("(a+b)", "2", "²"), ("2", "n", "^n"), ("x", "n+1", "^(n+1)"), ("Ca", "2+", "²⁺")],
        *[("the 1", "st", "st"), ("the 22", "ND", "ND"), ("le 2", "e", "e"), ("M", "me", "me"), ("Acme", "TM", "™")],
        *[("$40", "2", "[2]"), ("$5m", "2", "[2]"), ("in 2019", "3", "[3]"), ("1,200", "4", "[4]")],
        *[("12%", "4", "[4]"), ("March.", "3", "[3]"), ("March. ", "3", "[3]"), ("word", "12", "[12]")],
        *[("John’s", "2", "[2]"), ("(see below)", "2", "[2]"), ("lives in", "2", "[2]"), ("5 km", "17", "[17]")],
        *[("shown", "1,2", "[1][2]"), ("shown.", "1–3", "[1–3]"), ("12.3", "a", "[a]"), ("0.04", "*", "*")],
        *[("", "1", "[1]"), ("said.", "[7]", "[7]"), ("Acme", "®", "®"), ("a", " ", " ")],
        ("Free.", "Terms and conditions apply", " Terms and conditions apply"),
    ],
)
def test_render_superscript(preceding_text, text, expected):
    assert render_superscript(text, preceding_text) == expected


@pytest.mark.parametrize(("text", "expected"), [("2", "₂"), ("max ", "_max "), ("i+1", "_(i+1)"), (".", ".")])
def test_render_subscript(text, expected):
    assert render_subscript(text) == expected


@pytest.mark.parametrize("mark", ["3", "1,2", "1–3", "a", "iv", "*"])
def test_footnote_mark_keeps_sentence_end(mark):
    first = "It leaked in March." + render_superscript(mark, "It leaked in March.")
    assert sentence_texts(f"{first} Repairs took a week.") == [first, "Repairs took a week."]


def test_decode_symbols():
    assert decode_symbols("m\uf06d-\uf0b3\xb1 5", "Symbol") == "µµ−≥± 5"
    assert decode_symbols("\uf0fc\uf021", "Wingdings") == "✓\ufffd"
    assert decode_symbols("m", "Arial") == "m"


@pytest.mark.parametrize(
    ("number", "number_format", "expected"),
    [(1994, "upperRoman", "MCMXCIV"), (28, "lowerLetter", "bb"), (28, "lower-alpha", "ab"), (12, "ordinal", "12th")]
    + [(3, "decimalZero", "03"), (0, "lowerRoman", "0"), (10**8, "lowerLetter", "100000000")],
)
def test_format_number(number, number_format, expected):
    assert format_number(number, number_format) == expected
