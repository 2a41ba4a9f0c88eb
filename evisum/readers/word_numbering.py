"""Computes the automatic numbers of a DOCX file's paragraphs."""

import re
from typing import NamedTuple

from lxml import etree

from evisum.readers.numbering import format_number, parse_integer
from evisum.readers.word_package import get_attribute, is_enabled
from evisum.readers.word_styles import read_properties

_LEVEL_COUNT = 9
_MAX_TEMPLATE_CHARACTERS = 100


class _Level(NamedTuple):
    start: int = 1
    number_format: str = "none"
    template: str = ""  # Such as "%1.%2".
    restart_level: int = _LEVEL_COUNT  # An item of a lower level index than this restarts the count.
    is_legal: bool = False  # Shows the other levels' numbers as decimals.
    style_id: str = ""


class _List(NamedTuple):
    levels: dict[int, _Level]
    counters: dict[int, int]  # Shared by the lists of one abstract definition.
    pending_starts: dict[int, int]


class Numbering:
    def __init__(self, root: etree._Element) -> None:
        definitions = {get_attribute(element, "abstractNumId"): element for element in root.iterfind("abstractNum")}
        links = {get_attribute(element.find("styleLink")): key for key, element in definitions.items()}
        links.pop("", None)
        targets = {key: links.get(get_attribute(item.find("numStyleLink")), key) for key, item in definitions.items()}
        shared = {key: _List(_read_levels(element), {}, {}) for key, element in definitions.items()}
        self._lists: dict[str, _List] = {}
        for element in root.iterfind("num"):
            if (key := targets.get(get_attribute(element.find("abstractNumId")))) is None:
                continue
            levels, starts = dict(shared[key].levels), {}
            for override in element.iterfind("lvlOverride"):
                levels |= _read_levels(override)
                index = parse_integer(get_attribute(override, "ilvl"), 0)
                if index in levels and (start := override.find("startOverride")) is not None:
                    starts[index] = parse_integer(get_attribute(start), 1)
                    levels[index] = levels[index]._replace(start=starts[index])
            self._lists[get_attribute(element, "numId")] = _List(levels, shared[key].counters, starts)

    def advance_counter(self, list_id: str, level_index: str | None, style_id: str) -> str | None:
        """Counts a paragraph of the list `list_id`, and returns its number: "" for a bullet, and None for no list."""
        if list_id not in self._lists:
            return None
        levels, counters, pending_starts = self._lists[list_id]
        style_index = next((index for index, level in levels.items() if style_id and level.style_id == style_id), 0)
        index = parse_integer(level_index, style_index)
        if (level := levels.get(index)) is None:
            return ""
        counters[index] = pending_starts.pop(index, counters.get(index, level.start - 1) + 1)
        for other_index, other in levels.items():
            if other_index < index:
                counters.setdefault(other_index, other.start)
            elif other_index > index and index < other.restart_level:
                counters.pop(other_index, None)

        def format_placeholder(match: re.Match[str]) -> str:
            other = levels.get(other_index := int(match[1]) - 1, _Level())
            if other.number_format in ("none", "bullet"):
                return ""
            is_decimal = level.is_legal and other.number_format != "decimalZero"
            return format_number(counters.get(other_index, other.start), "" if is_decimal else other.number_format)

        return "" if level.number_format == "bullet" else re.sub("%([1-9])", format_placeholder, level.template).strip()


def _read_levels(parent: etree._Element) -> dict[int, _Level]:
    levels = {}
    for element in parent.iterfind("lvl"):
        properties = read_properties(element)
        if 0 <= (index := parse_integer(get_attribute(element, "ilvl"), 0)) < _LEVEL_COUNT:
            levels[index] = _Level(
                parse_integer(properties.get("start"), 0),
                get_attribute(element.find(".//Fallback/numFmt"), default=properties.get("numFmt", "decimal")),
                properties.get("lvlText", "")[:_MAX_TEMPLATE_CHARACTERS],
                parse_integer(properties.get("lvlRestart"), _LEVEL_COUNT),
                is_enabled(properties.get("isLgl")),
                properties.get("pStyle", ""),
            )
    return levels
