"""Prepares a corpus once. The cache key covers its content, the settings and the source code that prepares it."""

import dataclasses
import sys
from collections import deque
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from evisum_core import hosts
from evisum_core.cache_entries import ensure_directory_entry, get_cache_directory
from evisum_core.data.corpus import Corpus, Recipe
from evisum_core.data.examples import Examples
from evisum_core.data.worker import call_in_worker, compute_worker_digest
from evisum_core.files import digest
from evisum_core.tokenizer import Tokenizer
from evisum_core.transfers import broadcast_directory_entry


class Prepared(NamedTuple):
    digest: str  # Of the corpus alone.
    tokenizer: Tokenizer
    splits: dict[str, Examples]


def prepared(corpus: Corpus, recipe: Recipe) -> Prepared:
    """The lead reads the corpus, and the other processes get what it has prepared."""
    key, corpus_digest = hosts.on_lead(lambda: _prepare(corpus.on_disk(), recipe))
    broadcast_directory_entry(folder := get_cache_directory("data") / key)
    tokenizer = Tokenizer.from_file(folder / "tokenizer.json")
    return Prepared(corpus_digest, tokenizer, {split: Examples(folder / split) for split in recipe.limits})


def _prepare(corpus: Corpus, recipe: Recipe) -> tuple[str, str]:
    """Returns the key of the verified cache entry, and the corpus's digest."""
    inputs = [corpus.fingerprint(split) for split in recipe.limits]
    key = digest([compute_worker_digest(), inputs, dataclasses.asdict(recipe)])
    directory = get_cache_directory("data") / key
    ensure_directory_entry(directory, partial(_build, corpus, recipe, directory))
    return key, digest(inputs)


def _build(corpus: Corpus, recipe: Recipe, directory: Path, output_directory: Path) -> None:
    """Prepares the data in `output_directory`, which is then renamed to `directory`."""
    if corpus.path:  # A bad line is named now, and not from inside TensorFlow after minutes of work.
        for split, limit in recipe.limits.items():
            deque(islice(corpus.rows(split), limit or None), maxlen=0)
    print(f"Preparing the data in {directory}", file=sys.stderr)
    call_in_worker("prepare", corpus, recipe, output_directory)
