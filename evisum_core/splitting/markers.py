"""Bullets, list numbers and speaker labels at the start of a line."""

import re

import regex

BULLETS = "•‣⁃◦▪▫●○■□►▶➢➤✓✔☐☑☒\uf0a7\uf0b7"  # The last two are Word's bullets in its symbol fonts.
_NUMBER = r"(?:\d{1,3}(?:\.\d{1,3}){0,4}|[a-z]|[ivx]{2,5}|[IVX]{2,5})"
# An upper-case letter with a full stop is excluded, because it is usually an initial.
_LIST_MARKER = re.compile(
    rf"[{BULLETS}]|(?:[-*+–—·]|{_NUMBER}(?:\.\)?|\))|\({_NUMBER}\)|\(?[A-Z]\)|\[\d{{1,4}}\])\s+\S"
)
_TIMESTAMP = r"[\[(]?\d{1,2}:\d\d(?::\d\d)?[\])]?"
_NAME_WORD = r"\p{Lu}[\p{L}\p{M}\d.'’_-]{0,30}"
_SPEAKER_LABEL = regex.compile(
    rf"(?:{_TIMESTAMP} )?(?:>> ?)?\[?"
    rf"(?P<name>{_NAME_WORD}(?: (?:{_NAME_WORD}|\d{{1,3}}|van|von|de|der|da|bin|al)){{0,4}})\]?"
    rf"(?: \([^\n:]{{1,100}}\)| {_TIMESTAMP})?:(?:\s|$)"
)
_FIELD_NAMES = frozenset(
    """abstract action address agenda answer attendees author background bcc caution cc conclusion conclusions contact
    copyright date email error example fax fig. figure from important keywords location method methods nb note notes
    objective phone photo present ps published re reason related result results sent source sources status step subject
    summary table tel time tip title to total update updated warning website""".split()  # noqa: SIM905
)


def match_label(line: str) -> str | None:
    """Returns the name of the speaker or field, as in "Nora: Yes" or "Subject: Fares", with which `line` starts."""
    return match["name"] if ":" in line and (match := _SPEAKER_LABEL.match(line)) else None


def has_list_marker(line: str) -> bool:
    """Returns whether `line` starts with a bullet or a list number."""
    return _LIST_MARKER.match(line) is not None


def detect_line_kind(sentence: str) -> str | None:
    """Classifies `sentence` by its first words.

    Returns:
        "list_item" for a bullet or a list number, "turn" for a speaker label, and None otherwise. A common field name,
        such as "Note:" or "Subject:", is not a speaker label.
    """
    sentence = sentence.lstrip()
    if has_list_marker(sentence):
        return "list_item"
    label = match_label(sentence)
    return "turn" if label and label.split()[0].lower() not in _FIELD_NAMES else None
