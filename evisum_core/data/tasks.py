"""The seqio tasks. This is the only module that imports TensorFlow, and `worker` runs it in a subprocess."""

import json
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import seqio
import tensorflow as tf
import tensorflow_datasets as tfds
from tqdm import tqdm

from evisum_core.data import wikitext
from evisum_core.data.annotators import PROCESSES, Annotate, annotators
from evisum_core.data.corpus import Corpus, Recipe
from evisum_core.data.examples import FIELDS, Fields, write_examples
from evisum_core.errors import InputError, first_line
from evisum_core.files import replacing
from evisum_core.passages import passages
from evisum_core.tokenizer import Tokenizer

_VOCABULARY_DOCUMENTS = 10_000


class Wikitext103(tfds.core.GeneratorBasedBuilder):  # type: ignore[misc]
    """`wikitext103`, which tensorflow-datasets lacks: the raw form, from its author's site, an article a row."""

    VERSION = tfds.core.Version("1.0.0")
    url = "https://wikitext.smerity.com/wikitext-103-raw-v1.zip"

    def _info(self) -> tfds.core.DatasetInfo:
        return tfds.core.DatasetInfo(builder=self, features=tfds.features.FeaturesDict({"text": tfds.features.Text()}))

    def _split_generators(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Any]:
        files = sorted(Path(dl_manager.download_and_extract(self.url)).rglob("wiki.*.raw"))
        return {wikitext.split_of(file): self._generate_examples(file) for file in files}

    def _generate_examples(self, file: Path) -> Iterator[tuple[int, dict[str, str]]]:
        return enumerate({"text": article} for article in wikitext.articles(file))


def summarization_task(corpus: Corpus, recipe: Recipe, tokenizer: Tokenizer, annotate: Annotate) -> seqio.Task:
    """A task whose examples have the `FIELDS`. Nothing is padded or cut, so seqio's padding id of 0 plays no part."""

    def annotate_bytes(document: bytes, summary: bytes) -> list[Any]:
        return list(annotate(document.decode(), summary.decode()).values())

    def annotate_rows(dataset: tf.data.Dataset) -> tf.data.Dataset:
        def annotate_row(row: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
            values = tf.numpy_function(annotate_bytes, [row[key] for key in _keys(corpus)], list(FIELDS.values()))
            return {name: tf.ensure_shape(value, [None]) for name, value in zip(FIELDS, values, strict=True)}

        return dataset.map(annotate_row, num_parallel_calls=2 * PROCESSES, deterministic=True)

    def passage_texts(text: bytes) -> np.ndarray:
        assert recipe.passages
        windows = passages(wikitext.as_prose(text.decode()), tokenizer, recipe.passages)
        return np.array([tokenizer.decode(list(chain(*window.sentences))).encode() for window in windows], object)

    def passage_rows(dataset: tf.data.Dataset) -> tf.data.Dataset:
        def cut(row: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
            texts = tf.numpy_function(passage_texts, [row[_keys(corpus)[0]]], tf.string)
            return dict.fromkeys(_keys(corpus), tf.ensure_shape(texts, [None]))

        return dataset.map(cut).unbatch()

    feature = seqio.Feature(seqio.PassThroughVocabulary(tokenizer.size), add_eos=False)
    return seqio.Task(
        "evisum_summarization",
        source=_source(corpus, list(recipe.limits)),
        preprocessors=[passage_rows, annotate_rows] if recipe.passages else [annotate_rows],
        output_features={"tokens": feature, "target": feature},
    )


def download(corpus: Corpus) -> str:
    """Prepares the data set unless it is on disk, and returns its name with its config and version."""
    try:
        builder = tfds.builder(corpus.tfds_name, data_dir=corpus.data_dir)
        if not builder.is_prepared():
            builder.download_and_prepare()
    except tfds.core.DatasetNotFoundError as error:
        raise InputError(
            f"{corpus.tfds_name} is not a file, a directory, a data set in {corpus.data_dir}, "
            "or one that tensorflow-datasets can download"
        ) from error
    except Exception as error:  # Quota pages, checksums and dropped connections each raise a type of their own.
        raise corpus.download_error(first_line(error)) from error
    return ":".join(builder.info.full_name.rsplit("/", 1))


def export_split(corpus: Corpus, split: str, path: Path) -> None:
    """Writes a split of tensorflow-datasets to `path` as JSON Lines, with its text and integer fields."""
    dataset = _source(corpus, [split]).get_dataset(split, shuffle=False)
    specs = {name: spec for name, spec in dataset.element_spec.items() if isinstance(spec, tf.TensorSpec)}
    names = [name for name, spec in specs.items() if spec.shape.rank == 0 and not spec.dtype.is_floating]
    with replacing(path) as partial, partial.open("w") as file:
        for row in dataset.as_numpy_iterator():
            values = (row[name].decode() if isinstance(row[name], bytes) else row[name].item() for name in names)
            print(json.dumps(dict(zip(names, values, strict=True))), file=file)


def prepare(corpus: Corpus, recipe: Recipe, folder: Path) -> None:
    """Writes the tokenizer, and each split's examples, into `folder`."""
    if not corpus.path:
        _require_fields(corpus)
    tokenizer = Tokenizer(recipe.tokenizer) if recipe.tokenizer else _learn_tokenizer(corpus, recipe)
    (folder / "tokenizer.json").write_text(tokenizer.definition, encoding="utf-8")
    with annotators(tokenizer, recipe) as annotate:
        task = summarization_task(corpus, recipe, tokenizer, annotate)
        for split, limit in recipe.limits.items():
            rows = task.get_dataset(None, split, shuffle=False).take(limit or -1).as_numpy_iterator()
            (folder / split).mkdir()
            write_examples(
                _usable(tqdm(rows, f"Preparing {split}", limit or None, disable=None), split), folder / split
            )


def _usable(rows: Iterator[Fields], split: str) -> Iterator[Fields]:
    kept = skipped = 0
    for row in rows:
        if len(row["tokens"]) and len(row["target"]):
            kept += 1
            yield row
        else:
            skipped += 1
    if not kept:
        raise InputError(f'the {split} split has no row with text in both "document" and "summary"')
    print(f"{split}: {kept} examples; skipped {skipped} with an empty document or summary", flush=True)


def _learn_tokenizer(corpus: Corpus, recipe: Recipe) -> Tokenizer:
    rows = _source(corpus, ["train"]).get_dataset("train", shuffle=False).as_numpy_iterator()
    rows = islice(rows, recipe.limits["train"] or _VOCABULARY_DOCUMENTS)
    return Tokenizer.learned([row[key].decode() for row in rows for key in _keys(corpus)], recipe.vocabulary_size)


def _keys(corpus: Corpus) -> tuple[str, str]:
    if corpus.path:
        return "document", "summary"
    return corpus.document_key, corpus.document_key if corpus.reconstruct else corpus.summary_key


def _read_info(corpus: Corpus) -> tfds.core.DatasetInfo:
    return tfds.builder_from_directory(corpus.defining_file("train").parent).info


def _require_splits(corpus: Corpus, splits: list[str]) -> None:
    known_splits = _read_info(corpus).splits
    for split in splits:
        try:
            known_splits[split]  # It may be a slice, such as "test[:10%]".
        except (KeyError, ValueError, AssertionError) as error:
            raise InputError(f"{corpus.tfds_name} has no split {split!r}; it has {', '.join(known_splits)}") from error


def _require_fields(corpus: Corpus) -> None:
    features = _read_info(corpus).features
    for setting, key in zip(("document_key", "summary_key"), _keys(corpus), strict=True):
        if key not in features:
            raise InputError(f"data.{setting}={key} is not a field of {corpus.tfds_name}; it has {', '.join(features)}")


def _source(corpus: Corpus, splits: list[str]) -> seqio.DataSource:
    if not corpus.path:
        _require_splits(corpus, splits)
        return seqio.TfdsDataSource(corpus.tfds_name, tfds_data_dir=str(corpus.data_dir), splits=splits, read_only=True)

    def read(split: str, shuffle_files: bool, seed: int | None = None) -> tf.data.Dataset:
        def rows() -> Iterator[dict[str, str]]:
            return ({"document": r.document, "summary": r.summary} for r in corpus.rows(split))

        signature = dict.fromkeys(_keys(corpus), tf.TensorSpec([], tf.string))
        return tf.data.Dataset.from_generator(rows, output_signature=signature)

    return seqio.FunctionDataSource(read, splits)
