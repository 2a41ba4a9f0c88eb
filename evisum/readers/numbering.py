"""Formats the numbers of list items."""

_ROMAN_NUMERALS = {
    "m": 1000,
    "cm": 900,
    "d": 500,
    "cd": 400,
    "c": 100,
    "xc": 90,
    "l": 50,
    "xl": 40,
    "x": 10,
    "ix": 9,
    "v": 5,
    "iv": 4,
    "i": 1,
}
_MAX_NONDECIMAL = 3999


def parse_integer(text: str | None, default: int) -> int:
    digits = (text or "").strip().removeprefix("-")
    return int(text) if text and digits.isdecimal() and len(digits) < 10 else default


def format_number(number: int, number_format: str) -> str:
    """Formats `number` in `number_format`, as OOXML or CSS names it. Any other format gives decimal digits."""
    if not 0 < number <= _MAX_NONDECIMAL:
        return str(number)
    match number_format.lower().replace("-", "").removeprefix("lower").removeprefix("upper"):
        case "roman":
            text = _format_roman(number)
        case "letter":  # Word continues with aa, bb.
            text = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
        case "alpha" | "latin":  # CSS continues with aa, ab.
            text = _format_alphabetic(number)
        case "decimalzero" | "decimalleadingzero":
            text = f"{number:02}"
        case "ordinal":
            suffix = "th" if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
            text = f"{number}{suffix}"
        case _:
            text = str(number)
    return text.upper() if number_format.startswith("upper") else text


def _format_roman(number: int) -> str:
    text = ""
    for numeral, value in _ROMAN_NUMERALS.items():
        count, number = divmod(number, value)
        text += numeral * count
    return text


def _format_alphabetic(number: int) -> str:
    quotient, remainder = divmod(number - 1, 26)
    return (_format_alphabetic(quotient) if quotient else "") + chr(ord("a") + remainder)
