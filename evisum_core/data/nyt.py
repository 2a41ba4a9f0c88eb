"""NYT50 (Durrett et al., 2016) from the New York Times Annotated Corpus, LDC2008T19: NITF files, packed or not."""

import math
import re
import tarfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO
from xml.etree import ElementTree

from evisum_core.errors import InputError
from evisum_core.text import collapse_spaces

_ARCHIVES = (".tgz", ".tar.gz", ".tar")
_FIRST_YEAR, _TEST_YEAR = "2003", "2007"
_VALIDATION_SHARE = 0.04  # BertSum holds out 4,000 of 100,834. The paper describes no validation split.
_MIN_TOKENS = 50
_NOT_NEWS = {"letter", "article", "column", "review", "interview", "profile"}
_END_MARKS = re.compile(r"(?:\s*\((?:[sml]|photos?|graphs?|charts?|maps?|tables?|drawings?)\))+\W*$", re.IGNORECASE)


def is_part(name: str) -> bool:
    return name.endswith((".xml", *_ARCHIVES))


def tokenize_clause(clause: str) -> list[str]:
    """Returns lower-case Penn Treebank tokens, in which Durrett et al. count. Punctuation and "'s" are tokens."""
    from nltk.tokenize import TreebankWordTokenizer  # Slow to import, and only this corpus needs it.

    return list(TreebankWordTokenizer().tokenize(clause.lower()))


def _strip_plurals(tokens: Sequence[str]) -> set[str]:
    return {token.removesuffix("s") for token in tokens}


def summary_lines(abstract: str) -> list[str]:
    """An abstract is clauses between semicolons, and ends in notes such as "photo; map (M)"."""
    clauses = (_END_MARKS.sub("", clause).strip() for clause in abstract.split(";"))
    kept = (c for c in clauses if len(c.split()) >= 3 and "photo" not in _strip_plurals(tokenize_clause(c)))
    return [clause if clause.endswith((".", "!", "?")) else f"{clause}." for clause in kept]


def read(folder: Path, files: Sequence[Path]) -> Iterator[tuple[str, dict[str, str] | None]]:
    """Articles of 2007 are the test split, and the latest of the earlier ones the validation split."""
    earlier = []
    for file in files:
        with file.open("rb") as stream:
            for name, content in _xml_files(str(file), stream):
                split, row = _article(name, content)
                if row and split == "train":
                    earlier.append(row)
                else:
                    yield split, row
    earlier.sort(key=lambda row: (row["date"], row["id"]))
    training = len(earlier) - math.ceil(_VALIDATION_SHARE * len(earlier))
    yield from (("train" if place < training else "validation", row) for place, row in enumerate(earlier))


def _xml_files(name: str, stream: IO[bytes]) -> Iterator[tuple[str, bytes]]:
    """The corpus is an archive of archives, one for each month. Nothing is unpacked to disk."""
    if not name.endswith(_ARCHIVES):
        yield name, stream.read()
        return
    try:
        with tarfile.open(fileobj=stream, mode="r|*") as archive:
            for member in archive:
                hidden = Path(member.name).name.startswith(".")
                if member.isfile() and is_part(member.name) and not hidden and (inner := archive.extractfile(member)):
                    yield from _xml_files(f"{name}/{member.name}", inner)
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise InputError(f"{name} is damaged: {error}") from error


def _article(name: str, content: bytes) -> tuple[str, dict[str, str] | None]:
    """The split and the row, or why there is none."""
    try:
        root = ElementTree.fromstring(content)
    except ElementTree.ParseError as error:
        raise InputError(f"{name} is not valid XML: {error}") from error

    def texts(path: str) -> list[str]:
        return [text for node in root.iterfind(path) if (text := collapse_spaces("".join(node.itertext())))]

    abstract, paragraphs = "; ".join(texts(".//abstract/p")), texts(".//block[@class='full_text']/p")
    if not abstract or not paragraphs:
        return "without an abstract or a text", None
    date, lines = _date(name, root), summary_lines(abstract)
    if date < _FIRST_YEAR:
        return f"from before {_FIRST_YEAR}", None
    if _NOT_NEWS & _strip_plurals(tokenize_clause(abstract.partition(";")[0])[:10]):
        return "letters, columns, reviews and the like", None
    if sum(len(tokenize_clause(line)) for line in lines) < _MIN_TOKENS:
        return f"with a summary under {_MIN_TOKENS} tokens", None
    row = {"id": Path(name).stem, "date": date, "title": " ".join(texts(".//hedline/hl1"))}
    row |= {"document": "\n\n".join(paragraphs), "summary": "\n".join(lines)}
    return "test" if date >= _TEST_YEAR else "train", row


def _date(name: str, root: ElementTree.Element) -> str:
    """YYYYMMDD, from the file or else from the corpus's folders, YYYY/MM/DD."""
    stated = [node.attrib["date.publication"] for node in root.iterfind(".//pubdata[@date.publication]")]
    if stated:
        return stated[0][:8]
    if found := re.search(r"\b((?:19|20)\d\d)/(?:\d\d\.tgz/)?(\d\d)/(\d\d)/", Path(name).as_posix()):
        return "".join(found.groups())
    raise InputError(f"{name} has no date of publication, which decides its split")
