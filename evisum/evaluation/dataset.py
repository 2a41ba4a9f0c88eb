"""Resolves the DATA argument to one split in JSON Lines, through the `Corpus` that training reads."""

import argparse
import re
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import NamedTuple

from evisum_core.buckets import is_url
from evisum_core.data.corpus import Corpus, locate_corpus_files
from evisum_core.data.raw import find_raw_files, has_json_lines
from evisum_core.data.rows import KEYS, first_object
from evisum_core.errors import InputError
from evisum_core.training.config_files import get_bundled_directory, read_config_file

_TFDS_NAME = re.compile(r"[a-z][a-z\d_]*(/\w[\w-]*(\.\d+)*)?(:[\d.*]+)?")
_SETTINGS = [f"data.{field.name}" for field in fields(Corpus) if field.name != "reconstruct"]


class Dataset(NamedTuple):
    name: str  # For reports.
    path: str  # Of the JSON Lines file.
    keys: tuple[str, str] = KEYS
    skips_empty_rows: bool = False  # As training does. In a single file, an empty row is an error.


def add_data_arguments(parser: argparse.ArgumentParser, is_required: bool) -> None:
    description = "JSON Lines, a directory of splits, a raw corpus, or a name in tensorflow-datasets"
    description += "" if is_required else "; default: the data of the first trained --model"
    parser.add_argument("data", nargs=None if is_required else "?", metavar="DATA", help=description)
    parser.add_argument("--split", metavar="NAME", help="of a corpus (test)")


def locate_dataset(
    data: str | None, split: str | None, trained_on: Sequence[Corpus] = (), overrides: Mapping[str, str] = {}
) -> Dataset:
    """Finds, downloads or converts one split.

    Args:
        data: A path, a URL or a name in tensorflow-datasets. None is the first corpus of `trained_on`.
        split: None is "test".
        trained_on: The models' corpora. Their field names and readers are tried before those of the bundled configs.
        overrides: Values of `data.*` settings, which apply to every corpus.
    """
    if unknown := [key for key in overrides if key not in _SETTINGS]:
        raise InputError(f"{unknown[0]} cannot be set here; the settings of the data are {', '.join(_SETTINGS)}")
    values = {key.removeprefix("data."): value for key, value in overrides.items()}
    sources = [source for source in (data, values.get("path"), values.get("tfds_name")) if source]
    if len(sources) > 1:
        raise InputError(f"give one of DATA, data.path and data.tfds_name, not {' and '.join(sources)}")
    data = sources[0] if sources else None
    candidates = [Corpus.from_config(vars(c) | values) for c in (*trained_on, Corpus(), *_read_bundled_corpora())]
    if data is None and (not trained_on or trained_on[0].reconstruct):
        raise InputError("DATA is needed, unless the first --model was trained on documents with summaries")
    corpora = [corpus for corpus in candidates if not corpus.reconstruct]
    split_name = split or "test"
    if data is None:
        corpus = corpora[0]
    elif not is_url(data) and not Path(data).exists() and _TFDS_NAME.fullmatch(data):
        corpus = _select_tfds_corpus(data, corpora)
    else:
        path = locate_corpus_files(data, [split_name])
        raw_corpus = _select_raw_corpus(path, split_name, corpora)
        if not raw_corpus and not path.is_dir():
            if split and path.exists():
                raise InputError(f"--split={split} needs a corpus with splits, and {data} is a single file")
            return Dataset(data, str(path), _select_keys(path, corpora))
        corpus = replace(raw_corpus or corpora[0], path=str(path))
    corpus.require_source()
    local = corpus.on_disk([split_name])
    path = local.get_json_lines(split_name)
    is_plain = corpus.path and path.parent == Path(corpus.path) and not is_url(data or "")
    name = str(path) if is_plain else f"{(data or corpus.path) if corpus.path else local.tfds_name}/{split_name}"
    return Dataset(name, str(path), _select_keys(path, [corpus, *corpora]), skips_empty_rows=True)


def _read_bundled_corpora() -> list[Corpus]:
    return [Corpus.from_config(read_config_file(path).data) for path in sorted(get_bundled_directory().glob("*.py"))]


def _select_tfds_corpus(name: str, corpora: Sequence[Corpus]) -> Corpus:
    """Takes the fields from a config of the same data set, and its version unless `name` has one."""
    matches = (corpus for corpus in corpora if corpus.tfds_name.partition(":")[0] == name.partition(":")[0])
    corpus = next(matches, None) or replace(corpora[0], tfds_name=name, download_host="")
    tfds_dir = corpus.tfds_dir or corpora[0].tfds_dir
    return replace(corpus, path="", tfds_name=name if ":" in name else corpus.tfds_name, tfds_dir=tfds_dir)


def _select_raw_corpus(path: Path, split: str, corpora: Sequence[Corpus]) -> Corpus | None:
    if has_json_lines(path, [split]):
        return None
    by_reader = {corpus.reader: corpus for corpus in corpora}
    return next((corpus for reader, corpus in by_reader.items() if find_raw_files(path, reader)), None)


def _select_keys(path: Path, corpora: Sequence[Corpus]) -> tuple[str, str]:
    """Returns the first field names that the first row has both of, or else the closest, which the reader rejects."""
    row, pairs = first_object(path), [(corpus.document_key, corpus.summary_key) for corpus in corpora]
    return max(pairs, key=lambda keys: (keys[0] in row, keys[1] in row, keys[0] not in row and keys == KEYS))
