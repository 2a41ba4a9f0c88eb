import gzip
import shutil
import socket
import subprocess
import sys
from dataclasses import replace

import pytest

from esca_jax import train
from esca_jax.presets import PRESETS
from evisum.evaluation.corpus import read_items
from evisum.evaluation.dataset import locate_dataset
from evisum_core.data import cache
from evisum_core.data.batches import batch_indices, training_row
from evisum_core.data.corpus import Corpus, Recipe
from evisum_core.data.examples import Example, annotate
from evisum_core.data.rows import read_pairs
from evisum_core.errors import InputError
from evisum_core.tokenizer import Tokenizer
from evisum_core.training.config import load_config
from evisum_core.training.run import prepare_data
from evisum_core.windows import Framing, Layout
from tests.helpers import CASES, CONFIG, ROOT, TOKENIZER_FOLDER, case, generate_rows, write_rows

TOKENIZER = Tokenizer.pretrained(TOKENIZER_FOLDER)
RECIPE = Recipe(TOKENIZER.definition, 0, "bertsum", None, None, {"train": 0})


def test_local_rows_are_prepared_once_and_again_when_anything_changes(tmp_path, capsys, monkeypatch):
    lines = case("rows.jsonl").splitlines(keepends=True)
    (tmp_path / "train.jsonl").write_text("\ufeff" + "".join(line for line in lines if '"cut"' not in line))
    data = cache.prepared(Corpus(str(tmp_path)), RECIPE)
    assert "2 examples; skipped 2" in capsys.readouterr().err
    rows = [row for row in read_pairs(tmp_path / "train.jsonl") if row.id in ("a", "b")]
    for example, row in zip(data.splits["train"], rows, strict=True):
        assert (example.document, example.summary) == (row.document, row.summary)
        assert [row.document[start:end] for start, end in example.spans] == example.sentences
        assert [TOKENIZER.decode(tokens) for tokens in example.sentence_tokens] == example.sentences
        assert example.target == TOKENIZER.encode(row.summary)
        assert example.labels.any()

    def rebuild(*arguments):
        raise RuntimeError("rebuilt")

    monkeypatch.setattr(cache, "call_in_worker", rebuild)
    moved = shutil.copytree(tmp_path, tmp_path / "moved")
    assert cache.prepared(Corpus(str(moved)), RECIPE).digest == data.digest
    for change in ({"oracle": "rouge_l"}, {"limits": {"train": 1}}, {"tokenizer": ""}):
        with pytest.raises(RuntimeError, match="rebuilt"):
            cache.prepared(Corpus(str(tmp_path)), replace(RECIPE, **change))
    write_rows(tmp_path / "train.jsonl", generate_rows(2, seed=0))
    with pytest.raises(RuntimeError, match="rebuilt"):
        cache.prepared(Corpus(str(tmp_path)), RECIPE)


@pytest.mark.slow
def test_the_tensorflow_datasets_route(tmp_path, monkeypatch):
    subprocess.run([sys.executable, "-m", "tests.prepare_tfds", tmp_path], cwd=ROOT, check=True, capture_output=True)
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path))
    config = load_config(PRESETS, CONFIG, ["tiny"])
    assert not config.data.path
    data = prepare_data(config, 300, None)
    for split, count in [("train", 12), ("validation", 3)]:
        expected = {(row["document"], row["summary"]) for row in generate_rows(count, seed=count)}
        assert {(example.document, example.summary) for example in data.splits[split]} == expected
        for example in data.splits[split]:
            chosen = {sentence for sentence, label in zip(example.sentences, example.labels, strict=True) if label}
            assert chosen == set(example.summary.splitlines())

    items = read_items(dataset := locate_dataset("cnn_dailymail", None), "publisher")
    assert sorted(items) == [(*row.values(), "none") for row in generate_rows(2, seed=2)]
    assert dataset.name == "cnn_dailymail:3.4.0/test"
    versionless = Corpus(tfds_name="cnn_dailymail", document_key="article", summary_key="highlights")
    assert locate_dataset(None, None, [versionless]) == dataset
    with pytest.raises(InputError, match="no split 'dev'; it has train, validation, test"):
        locate_dataset("cnn_dailymail", "dev")


def test_an_impossible_download_names_the_flag_for_local_data(tmp_path, capsys):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        host = f"--config.data.download_host=http://127.0.0.1:{closed.getsockname()[1]}"
        assert train.main([f"--config={CONFIG}", f"--config.data.tfds_dir={tmp_path}", host]) == 1
    assert "--config.data.path=" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"train.jsonl": (CASES / "rows.jsonl").read_bytes()}, r"train.jsonl, line 5: not valid JSON"),
        ({"train.jsonl": b'{"article": "Text."}'}, r"line 1: no \"document\" among its fields \['article'\]"),
        ({"train.jsonl": b'{"document": ["Text."]}'}, "where a string is needed"),
        ({"train.jsonl": b'{"document": "\\ud83d"}'}, "broken character"),
        ({"train.jsonl": '{"document": "é"}'.encode("cp1252")}, "not UTF-8"),
        ({"train.jsonl.gz": gzip.compress(b'{"document": "Text."}\n' * 9)[:-9]}, "cannot be read"),
        ({"train.jsonl": b"", "train.jsonl.gz": b""}, "has both"),
        ({}, "has no train.jsonl"),
    ],
)
def test_bad_files_are_named(tmp_path, files, message):
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        cache.prepared(Corpus(str(tmp_path)), RECIPE)


def test_a_row_is_the_first_window_and_a_framed_target():
    layout = Layout(Framing.BRACKETED, 64, 2)
    document = "Rain fell. The wall held. Snow came later on Monday."
    example = Example(annotate(document, "The wall held. Snow came later on Monday.", TOKENIZER, "rouge_l", layout))
    assert example.labels.tolist() == [False, True, False]  # The oracle keeps to what the model sees.
    row = training_row(example, TOKENIZER, layout, max_target=5)
    assert row.labels.tolist() == [False, True]
    assert row.target.tolist() == [0, *example.target[:3], 2]
    assert row.previous.tolist() == [2, 0, *example.target[:3]]
    assert row.target_mask.all()  # <s> has the id 0, and is no padding.


def test_each_epoch_visits_each_example_once_in_an_order_of_its_own():
    visits = [index for step in range(1, 6) for index in batch_indices(10, 4, 0, step)]
    assert sorted(visits[:10]) == sorted(visits[10:]) == list(range(10))
    assert visits[:10] != visits[10:]
    assert batch_indices(10, 4, 0, 2) == visits[4:8] != batch_indices(10, 4, 1, 2)
