"""CNN/DailyMail as it is distributed: `.story` files, each an article and then its highlights."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from evisum_core.errors import InputError
from evisum_core.text import collapse_spaces

SUFFIX = ".story"
_HIGHLIGHT = re.compile(r"^@highlight[^\S\n]*$", re.MULTILINE)
_SPLITS = {"train": "train", "val": "validation", "valid": "validation", "validation": "validation", "test": "test"}
_URL_LIST = re.compile(rf"(?:all|.*wayback)_(?:({'|'.join(_SPLITS)})(?:ing)?)(?:_urls)?\.txt")


def article(story: str) -> str:
    return _HIGHLIGHT.split(story, maxsplit=1)[0]


def summary(story: str) -> str:
    """The highlights, one a line. Most lack a full stop, without which they would run together as a target."""
    lines = filter(None, map(collapse_spaces, _HIGHLIGHT.split(story)[1:]))
    return "\n".join(line if line.rstrip("'\"’”)").endswith((".", "!", "?")) else f"{line}." for line in lines)


def is_part(name: str) -> bool:
    return name.endswith(SUFFIX) or _URL_LIST.fullmatch(name) is not None


def read(folder: Path, files: Sequence[Path]) -> Iterator[tuple[str, dict[str, str] | None]]:
    """A story's split is the name of a folder that it lies in, or that of the list of URLs that has it."""
    listed = {
        hashlib.sha1(url).hexdigest(): _SPLITS[found[1]]  # A story is named after its URL.
        for file in files
        if (found := _URL_LIST.fullmatch(file.name))
        for url in file.read_bytes().split()
    }
    for file in (file for file in files if file.name.endswith(SUFFIX)):
        named = (_SPLITS[part] for part in file.relative_to(folder).parts if part in _SPLITS)
        if not (split := next(named, listed.get(file.stem))):
            raise InputError(
                f"{file} belongs to no split. Put the stories in folders named train, validation and test, "
                f"or put the lists of their URLs (all_train.txt, all_val.txt, all_test.txt) in {folder}"
            )
        try:
            story = file.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError as error:
            raise InputError(f"{file} is not UTF-8") from error
        yield split, {"id": file.stem, "document": article(story).strip(), "summary": summary(story)}
