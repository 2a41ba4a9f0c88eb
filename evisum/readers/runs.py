"""Renders a paragraph from its runs of uniformly formatted text."""

import enum
import re
from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from evisum.readers.inline import (
    CONTEXT_CHARACTERS,
    render_exponent,
    render_footnote_mark,
    render_subscript,
    render_superscript,
)

_FRACTION_SLASHES = ("/", "⁄", "∕")
_ELEMENT_SYMBOL = re.compile(r"(?!A |I )[A-Z](?![a-z’'])|(?:Cs|Sr|Pb|Pu|Ra|Rn|Th|Cl|Ca|Fe|Co|Tc|Ar|Na|Li)\b")


class RunKind(enum.Enum):
    TEXT = enum.auto()
    SUPERSCRIPT = enum.auto()
    SUBSCRIPT = enum.auto()
    FOOTNOTE_MARK = enum.auto()
    FORMULA = enum.auto()
    OMITTED = enum.auto()  # Struck, deleted or hidden.


class Run(NamedTuple):
    text: str
    kind: RunKind = RunKind.TEXT


def render_runs(runs: Iterable[Run]) -> str:
    """Returns the text of `runs`, with superscripts, subscripts and footnote marks written out."""
    merged = _merge_runs(runs)
    parts, context = [], ""
    for index, (text, kind) in enumerate(merged):
        following = merged[index + 1].text if index + 1 < len(merged) else ""
        if _is_numerator(merged, index):
            text = " " * context[-1:].isdigit() + text
        elif kind is RunKind.SUPERSCRIPT:
            is_mass_number = text.isdigit() and not context[-1:].strip("( ") and _ELEMENT_SYMBOL.match(following)
            text = render_exponent(text) if is_mass_number else render_superscript(text, context)
        elif kind is RunKind.SUBSCRIPT and not _is_numerator(merged, index - 2):
            text = render_subscript(text)
        elif kind is RunKind.FORMULA:  # "2" and then 1/4 is not 21/4.
            text = " " * (context[-1:] + text[0]).isdigit() * bool(context) + text
            text += " " * (text[-1].isdigit() and following[:1].isdigit())
        parts.append(text)
        context = (context + text[-CONTEXT_CHARACTERS:])[-CONTEXT_CHARACTERS:]
    return "".join(parts)


def _merge_runs(runs: Iterable[Run]) -> list[Run]:
    """Joins adjacent runs of one kind, since editors split them anywhere, and removes the omitted ones."""
    visible: list[Run] = []
    follows_omission = False
    for run in runs:
        if run.kind is RunKind.OMITTED:
            follows_omission = True
        elif run.text:
            if follows_omission and visible and re.match(r"[.,;:!?)](?!\w)", run.text):
                visible[-1] = visible[-1]._replace(text=visible[-1].text.rstrip(" "))
            visible.append(Run(render_footnote_mark(run.text)) if run.kind is RunKind.FOOTNOTE_MARK else run)
            follows_omission = False
    groups = groupby((run for run in visible if run.text), lambda run: run.kind)
    return [
        Run((" " if kind is RunKind.FORMULA else "").join(run.text for run in group), kind) for kind, group in groups
    ]


def _is_numerator(runs: list[Run], index: int) -> bool:
    """Tells whether a raised number, a slash and a lowered number start at `index`."""
    if not 0 <= index < len(runs) - 2 or runs[index].kind is not RunKind.SUPERSCRIPT:
        return False
    numerator, slash, denominator = runs[index : index + 3]
    return numerator.text.isdigit() and slash.text in _FRACTION_SLASHES and denominator.kind is RunKind.SUBSCRIPT
