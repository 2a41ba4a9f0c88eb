"""The DATA of `evisum evaluate` and `evisum study`. tests/test_data.py has tensorflow-datasets."""

import fsspec
import pytest

from evisum.evaluation.corpus import read_items
from evisum.evaluation.dataset import locate_dataset
from evisum_core.data.corpus import Corpus
from evisum_core.errors import InputError
from tests.helpers import write_rows
from tests.test_raw_corpora import ARTICLES, CLAUSES, STORY, packed, write


def read_texts(data, split=None, trained_on=(), **overrides):
    overrides = {f"data.{key}": value for key, value in overrides.items()}
    items = read_items(locate_dataset(data and str(data), split, trained_on, overrides))
    return [(item.document, item.reference) for item in items]


def test_field_names_come_from_overrides_the_models_or_the_shipped_configs(tmp_path):
    write_rows(
        tmp_path / "test.jsonl", [{"article": "Long.", "highlights": "Short.", "body": "Text.", "gist": "Gist."}]
    )
    trained = Corpus(str(tmp_path), document_key="body", summary_key="gist")
    for data in (tmp_path, tmp_path / "test.jsonl"):
        assert read_texts(data) == [("Long.", "Short.")]
        assert read_texts(data, trained_on=[trained]) == [("Text.", "Gist.")]
        assert read_texts(data, trained_on=[trained], summary_key="highlights") == [("Text.", "Short.")]
    assert read_texts(None, trained_on=[trained]) == [(row.document, row.summary) for row in trained.rows("test")]


def test_field_names_are_chosen_as_a_pair_and_a_mistyped_one_is_an_error(tmp_path):
    write_rows(tmp_path / "test.jsonl", [{"article": "URL", "document": "Long.", "summary": "Short.", "gist": "G."}])
    for keys in ({"summary_key": "tldr"}, {"document_key": "article", "summary_key": "highlights"}):
        assert read_texts(tmp_path, trained_on=[Corpus(**keys)]) == [("Long.", "Short.")]
    with pytest.raises(InputError, match='no "docment" among its fields'):
        read_texts(tmp_path, document_key="docment", summary_key="gist")
    with pytest.raises(InputError, match='both "document" and "gits"'):
        read_texts(tmp_path, summary_key="gits")
    with pytest.raises(InputError, match="give one of DATA, data.path"):
        read_texts(tmp_path, path="other")


def test_a_corpus_skips_the_empty_rows_that_training_skips(tmp_path, capsys):
    write_rows(tmp_path / "dev.jsonl", [{"document": " ", "summary": "Lost."}, {"document": "A.", "summary": "B."}])
    assert read_texts(tmp_path, "dev") == [("A.", "B.")] and "skipped 1" in capsys.readouterr().err
    with pytest.raises(InputError, match='line 1: "document" is empty'):
        read_texts(tmp_path / "dev.jsonl")
    with pytest.raises(InputError, match="--split=test needs a corpus with splits"):
        read_texts(tmp_path / "dev.jsonl", "test")


def test_raw_corpora_are_read_on_disk_and_in_a_bucket(tmp_path):
    write(tmp_path / "news/test/x.story", STORY)
    fsspec.filesystem("memory").put(f"{tmp_path}/news/", url := f"memory://{tmp_path.name}", recursive=True)
    for data in (tmp_path / "news", url):
        assert read_texts(data) == [("The dam was\nsold on Monday.\n\nIt cost £2.", "Dam sold.\nMayor: 'Cheap!'")]
    write(tmp_path / "corpus.tgz", packed(ARTICLES))
    ((_, summary),) = read_texts(tmp_path / "corpus.tgz", "validation")
    assert summary.splitlines() == [f"{clause}." for clause in CLAUSES]


@pytest.mark.parametrize("trained_on", [[], [Corpus(tfds_name="wikitext103", reconstruct=True)]])
def test_data_is_needed_without_a_model_of_summaries(trained_on):
    with pytest.raises(InputError, match="DATA is needed"):
        read_texts(None, trained_on=trained_on)
