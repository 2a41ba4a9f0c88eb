"""The meaning of inline formatting, for every format: superscripts, subscripts and footnote marks."""

import re

CONTEXT_CHARACTERS = 60  # How much of the preceding text `render_superscript` reads.

_PLAIN = "0123456789+-−–=()"
_SUPERSCRIPTS = str.maketrans(_PLAIN, "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁼⁽⁾")
_SUBSCRIPTS = str.maketrans(_PLAIN, "₀₁₂₃₄₅₆₇₈₉₊₋₋₋₌₍₎")
_TRADEMARKS = {"TM": "™", "tm": "™", "SM": "℠"}
_MAX_SCRIPT_CHARACTERS = 24  # Longer raised or lowered text is small print.

# Matches the base and the raised text, joined by "^": 1st, 2e, XIXe, Mme, No, McCoy.
_ORDINAL_OR_ABBREVIATION = re.compile(
    r"(?:(?:\d|\b[a-z])\^(?i:st|nd|rd|th)|(?<![\d.,])(?:\d+|\b[IVX]+)\^(?:e|er|re|ère|[eè]me|nde)s?"
    r"|\b(?:M\^(?:mes?|lles?|gr|c|rs?)|[Nn]\^os?|[DJS]\^r|S\^te?))\Z"
)
_LABEL = r"(?:\d{1,3}[a-z]?|[a-z]|[ivx]{2,5}|[*∗†‡§¶#]{1,3})"
_LABEL_LIST = re.compile(rf"\(?({_LABEL}(?: ?[-–−,;] ?{_LABEL})*)[,)]?")
_SIGNED = re.compile(r"[-+−–]\d.*|\d*[-+−–]")
# Amounts of money, years and other long numbers are not raised to a power.
_QUANTITY = re.compile(r"(?:[$€£¥₹] ?[\d.,]*\d[a-zA-Z]{0,2}|(?<![\d.])\d{4,}|\d,\d{3}(?:\.\d+)?|\d[:/]\d\d)\Z")
_UNIT = re.compile(r"(?:(?<![^\W\d])(?:[kcdmnµμ]?m|ft|yd|mi|sec|ms|mc)|[\d/] ?(?:in|inch|Hz|min|hr))\Z")
_VARIABLE = re.compile(r"(?:(?<![^\W\d])(?<![’'])(?:[A-Za-zΑ-ω]|sin|cos|tan|log|[Cc]hi)|\d[a-z]|[₀-₉]|π[a-z])\Z")
_PARENTHESIZED_FORMULA = re.compile(r"\((?![^()]*[^\W\d]{3})(?=[^()]*[-+−*/×·])(?!\d{4}[-/]\d+\))[^()]+\)\Z")
_PRODUCT = re.compile(r"[=+−×] ?\d*[a-z]{2}\Z")


def render_superscript(text: str, preceding_text: str) -> str:
    """Returns what to append to `preceding_text` for the raised `text`.

    An exponent or a charge becomes "⁶" or "^n", an ordinal suffix stays as it is, and a footnote mark becomes "[2]".
    Digits after a short bare number are ambiguous, so they stay raised. White space around `text` is kept.
    """
    if not (script := text.strip()):
        return text
    return text.replace(script, _render_raised(script, preceding_text[-CONTEXT_CHARACTERS:]), 1)


def render_subscript(text: str) -> str:
    """Returns the lowered `text` as "₂", "_max" or "_(i+1)". White space around `text` is kept."""
    if not any(map(str.isalnum, script := text.strip())) or _is_small_print(script):
        return text
    return text.replace(script, render_index(script), 1)


def render_footnote_mark(label: str) -> str:
    """Returns `label` in brackets. A symbol such as "*" needs none, since it cannot be read as part of the text."""
    return f"[{label}]" if any(map(str.isalnum, label)) else label


def render_exponent(text: str) -> str:
    """Returns `text`, which is known to be an exponent, as "⁻³", "^n" or "^(n+1)"."""
    return text.translate(_SUPERSCRIPTS) if set(text) <= set(_PLAIN) else f"^{group_operand(text)}"


def render_index(text: str) -> str:
    """Returns `text`, which is known to be a subscript, as "₂", "_max" or "_(i+1)"."""
    return text.translate(_SUBSCRIPTS) if set(text) <= set(_PLAIN) else f"_{group_operand(text)}"


def group_operand(text: str) -> str:
    """Returns `text` in parentheses, unless it is a single term."""
    return text if re.fullmatch(r"[\w.]*|.|\([^()]*\)", text) else f"({text})"


def _render_raised(script: str, context: str) -> str:
    if script in _TRADEMARKS:
        return _TRADEMARKS[script]
    if script[0] == "[" or _ORDINAL_OR_ABBREVIATION.search(f"{context}^{script}"):
        return script
    if context.endswith("]") and script in (",", ";", "-", "–"):  # Between two marks.
        return "" if script in ",;" else script
    if script == "o" and context[-1:].isdigit():  # A degree sign or an ordinal indicator.
        return "º"
    if _SIGNED.fullmatch(script):
        return render_exponent(script)
    if labels := _LABEL_LIST.fullmatch(script):
        if _is_exponent(script, context):
            return render_exponent(script)
        return "".join(map(render_footnote_mark, re.split(" ?[,;] ?", labels[1])))
    if not any(map(str.isalnum, script)):
        return script
    if _is_small_print(script) or not context.strip():
        return " " * bool(context[-1:].strip()) + script
    return render_exponent(script) if _is_base(context) else render_footnote_mark(script)


def _is_exponent(script: str, context: str) -> bool:
    """Tells whether `script`, which has the form of a footnote label, is part of a mathematical expression."""
    if not re.fullmatch(r"\d+[a-z]?|[a-z]|[a-z][-−–]\d|\d[-−–][a-z]", script):
        return False
    if context[-1:].isspace():  # A mass number or a numerator, unless it follows punctuation: "of ¹⁴C".
        return script.isdigit() and context.rstrip()[-1:].isalnum()
    if script in "abcdef" and context[-1:].isdigit():  # A note on a table's value.
        return False
    if _UNIT.search(context) and script not in ("2", "3", "4"):
        return False
    return _is_base(context)


def _is_base(context: str) -> bool:
    if _QUANTITY.search(context):
        return False
    patterns = (_UNIT, _VARIABLE, _PARENTHESIZED_FORMULA, _PRODUCT)
    return context[-1:].isdecimal() or any(pattern.search(context) for pattern in patterns)


def _is_small_print(script: str) -> bool:
    return len(script) > _MAX_SCRIPT_CHARACTERS or len(re.findall(r"[^\W\d]{2,}", script)) > 2
