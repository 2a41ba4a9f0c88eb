"""WikiText (Merity et al., 2017): its files, and its spelling."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from evisum_core.data.rows import decoded, parsed_lines
from evisum_core.errors import InputError

_NAME = re.compile(r"wiki\.(train|valid|test)\.(raw|tokens)")
_TITLE = re.compile(r"= [^=](.*[^=])? =")
_HEADING = re.compile(r"^ *((?:= )+)(.*?)(?: =)+ *$", re.MULTILINE)
# WikiText is split into words, and BART was pretrained on text as people write it.
_REJOINS = [
    (re.compile(r" @([-,.])@ "), r"\1"),
    (re.compile(r" ('(?:s|t|m|d|re|ve|ll))(?= |$)", re.MULTILINE), r"\1"),
    (re.compile(r'(?<!\S)" ([^"\n]*) "(?!\S)'), r'"\1"'),
    (re.compile(r"(?<!\S)' ([^'\n]*) '(?!\S)"), r"'\1'"),
    (re.compile(r""" ([.,;:!?%)\]]|(?<=s )')(?=[\s"']|$)"""), r"\1"),
    (re.compile(r"(?<![^\s\"])([(\[$£]) "), r"\1"),
]


def as_prose(text: str) -> str:
    """Undoes WikiText's markers and spacing, and makes each heading a paragraph. Prose stays as it is."""
    text = _HEADING.sub(r"\n\2\n", text)
    for pattern, replacement in _REJOINS:
        text = pattern.sub(replacement, text)
    return text


def is_part(name: str) -> bool:
    return _NAME.fullmatch(name) is not None


def split_of(file: Path) -> str:
    return file.name.split(".")[1].replace("valid", "validation")


def read(folder: Path, files: Sequence[Path]) -> Iterator[tuple[str, dict[str, str]]]:
    splits = list(map(split_of, files))
    if repeated := [split for split in splits if splits.count(split) > 1]:
        raise InputError(f"{folder} has several {repeated[0]} files of WikiText; name the folder of one version")
    for split, file in zip(splits, files, strict=True):
        for number, text in enumerate(articles(file)):
            yield split, {"id": f"{split}-{number}", "text": text}


def articles(file: Path) -> Iterator[str]:
    lines: list[str] = []
    for line in parsed_lines(file, lambda line, number: decoded(line).rstrip("\r\n")):
        if lines and _TITLE.fullmatch(line.strip()):
            yield "\n".join(lines)
            lines = []
        lines.append(line)
    if lines:
        yield "\n".join(lines)
