"""Where a corpus comes from, and what is to be made of it. Nothing here imports TensorFlow."""

import hashlib
import os
import re
import urllib.error
import urllib.request
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

from evisum_core.buckets import is_url, located
from evisum_core.cache_entries import ensure_directory_entry, get_cache_directory
from evisum_core.data.raw import TRAINING_SPLITS, as_json_lines
from evisum_core.data.rows import KEYS, SUFFIXES, Row, first_object, read_pairs, read_texts, split_file
from evisum_core.data.worker import call_in_worker, compute_worker_digest
from evisum_core.errors import InputError
from evisum_core.files import digest
from evisum_core.windows import Layout

LOCAL_DATA_HINT = "To use local files in its place, pass --config.data.path=FOLDER, with a SPLIT.jsonl for each split."
_PROBE_SECONDS = 4
_TFDS_INFO = "dataset_info.json"
_EXPORT_FILENAME = "rows.jsonl"


@dataclass(frozen=True)
class Corpus:
    """JSON Lines or a raw corpus at `path`, or else a data set of tensorflow-datasets.

    Training and evaluation both read it through `on_disk`, and then split by split.
    """

    path: str = ""
    tfds_name: str = ""  # name[/config][:version]
    tfds_dir: str = ""
    document_key: str = KEYS[0]
    summary_key: str = KEYS[1]
    download_host: str = ""
    reconstruct: bool = False  # Its rows are texts without summaries.
    reader: str = "story"  # Of a `path` that holds a raw corpus.

    @classmethod
    def from_config(cls, data: Mapping[str, Any]) -> Self:
        """Builds the corpus that the `data` section of a config describes."""
        return cls(**{field.name: data[field.name] for field in fields(cls) if field.name in data})

    @property
    def tfds_place(self) -> str:
        return self.tfds_dir or os.environ.get("TFDS_DATA_DIR") or "~/tensorflow_datasets"

    @property
    def data_dir(self) -> Path:
        return Path(self.tfds_place).expanduser()

    def defining_file(self, split: str) -> Path:
        """The file that changes when the split does. For tensorflow-datasets it exists once the data is prepared."""
        if self.path:
            return split_file(Path(self.path).expanduser(), split)
        return self.data_dir.joinpath(*self.tfds_name.split(":"), _TFDS_INFO)

    def rows(self, split: str) -> Iterator[Row]:
        file = self.get_json_lines(split)
        return read_texts(file) if self.reconstruct else read_pairs(file, self._get_keys(split))

    def get_json_lines(self, split: str) -> Path:
        """Returns the split as JSON Lines. That of tensorflow-datasets is exported to the cache once."""
        if self.path:
            return self.defining_file(split)

        def export_split(output_directory: Path) -> None:
            call_in_worker("export_split", self, split, output_directory / _EXPORT_FILENAME)

        key = digest([compute_worker_digest(), self.fingerprint(split)])
        return ensure_directory_entry(get_cache_directory("corpora") / key, export_split) / _EXPORT_FILENAME

    def _get_keys(self, split: str) -> tuple[str, str]:
        """Returns the names of the document and summary fields.

        JSON Lines that lacks `document_key` has the default names, so that any config can read it.
        """
        if self.path and (self.reconstruct or self.document_key not in first_object(self.defining_file(split))):
            return KEYS
        return self.document_key, self.summary_key

    def fingerprint(self, split: str) -> list[str]:
        """Names a split by its content, so that a moved or copied corpus keeps its cache."""
        with self.defining_file(split).open("rb") as file:
            checksum = hashlib.file_digest(file, "sha256").hexdigest()
        keys = self._get_keys(split)
        return [split, checksum] if self.path and keys == KEYS else [split, checksum, *keys]

    def require_source(self) -> None:
        """Says at once why the corpus cannot be had, where that is plain."""
        if not self.path and not self.tfds_name:
            raise InputError(f"the config names no data set. {LOCAL_DATA_HINT}")
        if is_url(self.path or self.tfds_place):
            return
        if self.path and not Path(self.path).expanduser().exists():
            raise InputError(f"{self.path} is not a folder")
        if not self.path and self.download_host and not any(self.data_dir.glob(f"{self._tfds_prefix}**/{_TFDS_INFO}")):
            self._require_download_host()

    @property
    def _tfds_prefix(self) -> str:
        """The directory within `data_dir` that holds every version that `tfds_name` can mean."""
        return re.sub(r":.*\*.*", "", self.tfds_name).replace(":", "/") + "/"

    def on_disk(self, splits: Sequence[str] = TRAINING_SPLITS) -> Self:
        """Returns the same corpus with `splits` on this disk: JSON Lines, or a data set under its exact version."""
        if self.path:
            return replace(self, path=str(as_json_lines(locate_corpus_files(self.path, splits), self.reader, splits)))
        directory = located(self.tfds_place, lambda names: [n for n in names if n.startswith(self._tfds_prefix)])
        local = replace(self, tfds_dir=str(directory))
        if ":" in self.tfds_name and local.defining_file(splits[0]).exists():
            return local
        return replace(local, tfds_name=call_in_worker("download", local))

    def _require_download_host(self) -> None:
        """Fails in seconds where tensorflow-datasets would retry for minutes."""
        try:
            urllib.request.urlopen(urllib.request.Request(self.download_host, method="HEAD"), timeout=_PROBE_SECONDS)
        except urllib.error.HTTPError:
            return  # The host answered.
        except OSError as error:
            raise self.download_error(f"{self.download_host} cannot be reached ({error})") from error

    def download_error(self, cause: str) -> InputError:
        return InputError(
            f"{self.tfds_name} is not in {self.data_dir} and cannot be downloaded: {cause}. {LOCAL_DATA_HINT}"
        )


def locate_corpus_files(path_or_url: str, splits: Sequence[str]) -> Path:
    """Returns a local path. From a bucket it downloads the JSON Lines of `splits`, or else all of a raw corpus."""

    def select_files(names: Collection[str]) -> list[str]:
        split_files = [name for split in splits for suffix in SUFFIXES if (name := split + suffix) in names]
        return split_files if split_files or any(f"train{suffix}" in names for suffix in SUFFIXES) else list(names)

    return located(path_or_url, select_files)


@dataclass(frozen=True)
class Recipe:
    """Every setting that the prepared examples depend on."""

    tokenizer: str  # The content of a tokenizer.json; if empty, a vocabulary is learned from the training split.
    vocabulary_size: int  # Of a learned vocabulary.
    oracle: str
    oracle_window: Layout | None
    passages: Layout | None  # Cuts each text into passages of this size, each of which is its own summary.
    limits: dict[str, int]  # The splits, each with how many of its first rows are read; 0 is all.
