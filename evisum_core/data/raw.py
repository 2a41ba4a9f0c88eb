"""Turns a corpus as it is distributed into JSON Lines, once, in the cache."""

import json
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from evisum_core.cache_entries import ensure_directory_entry, get_cache_directory
from evisum_core.data import nyt, rows, stories, wikitext
from evisum_core.errors import InputError
from evisum_core.files import digest
from evisum_core.source_digest import compute_source_digest

TRAINING_SPLITS = "train", "validation"
_SPLITS = *TRAINING_SPLITS, "test"


class Reader(NamedTuple):
    is_part: Callable[[str], bool]  # by a file's name
    # (folder, its parts) -> each row with its split, or None with the reason why it is left out
    read: Callable[[Path, Sequence[Path]], Iterator[tuple[str, dict[str, str] | None]]]


READERS = {
    "story": Reader(stories.is_part, stories.read),
    "nyt50": Reader(nyt.is_part, nyt.read),
    "wikitext": Reader(wikitext.is_part, wikitext.read),
}


def find_raw_files(path: Path, reader: str) -> list[Path]:
    """Returns the files at or under `path` that `reader` reads."""
    files = [path] if path.is_file() else path.rglob("[!.]*")
    return sorted(file for file in files if READERS[reader].is_part(file.name))


def has_json_lines(path: Path, splits: Sequence[str]) -> bool:
    return any((path / f"{split}{suffix}").exists() for split in ("train", *splits) for suffix in rows.SUFFIXES)


def as_json_lines(path: Path, reader: str, splits: Sequence[str] = TRAINING_SPLITS) -> Path:
    """Returns a directory of JSON Lines: `path` itself, unless it is a raw corpus, which must then have `splits`."""
    files = [] if has_json_lines(path, splits) else find_raw_files(path, reader)
    if not files:
        return path

    def convert_files(output_directory: Path) -> None:
        counts = _write(READERS[reader].read(path, files), output_directory)
        report = "; ".join(f"{'' if kind in _SPLITS else 'left out, '}{kind}: {n}" for kind, n in counts.items())
        if empty := [split for split in splits if not counts[split]]:
            raise InputError(f"{path}, read as a raw {reader} corpus, gives no {empty[0]} rows ({report or 'none'})")
        print(report, file=sys.stderr)

    stats = {str(file.relative_to(path)): file.stat() for file in files}
    stamps = [(name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for name, stat in stats.items()]
    key = digest([compute_source_digest(__name__), reader, stamps])
    folder = ensure_directory_entry(get_cache_directory("corpora") / key, convert_files)
    print(f"The rows of {path} are in {folder}", file=sys.stderr)
    return folder


def _write(read: Iterator[tuple[str, dict[str, str] | None]], folder: Path) -> Counter[str]:
    counts: Counter[str] = Counter()
    with ExitStack() as stack:
        files = {split: stack.enter_context((folder / f"{split}.jsonl").open("w")) for split in _SPLITS}
        for kind, row in tqdm(read, "Reading the corpus", disable=None):
            counts[kind] += 1
            if row:
                print(json.dumps(row), file=files[kind])
    return counts
