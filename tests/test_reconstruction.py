"""WikiText, and pre-training on it."""

import json
import shutil
import subprocess
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from ease_jax import train
from ease_jax.presets import PRESETS
from evisum import InputError, Summarizer
from evisum_core.data.batches import training_row
from evisum_core.data.raw import as_json_lines
from evisum_core.data.rows import read_texts
from evisum_core.data.wikitext import as_prose
from evisum_core.text import collapse_spaces
from evisum_core.tokenizer import Tokenizer
from evisum_core.training.config import load_config
from evisum_core.training.run import prepare_data
from evisum_core.windows import Framing, Layout
from tests.helpers import ARTICLE, REFERENCES, ROOT, TOKENIZER_FOLDER, read_metrics, training_arguments

WIKITEXT = ROOT / "configs/wikitext.py"
MILL = " = Old Mill = \n \n The mill 's wheel ( 4 @.@ 5 m ) cost $ 1 @,@ 200 . "
MILL += 'It is a " well @-@ made " one , they say . \n'
ARTICLES = [MILL + " \n = = Later years = = \n \n It stood still . \n", f" = Night train = \n \n {ARTICLE} \n"]


@pytest.fixture
def raw(tmp_path):
    (folder := tmp_path / "site/wikitext-103-raw").mkdir(parents=True)
    for split, articles in [("train", ARTICLES), ("valid", ARTICLES[:1])]:
        (folder / f"wiki.{split}.raw").write_text(" \n" + " \n".join(articles), encoding="utf-8")
    return folder


def test_markers_and_spacing_are_undone_and_prose_is_left_alone():
    expected = 'Old Mill The mill\'s wheel (4.5 m) cost $1,200. It is a "well-made" one, they say.'
    assert collapse_spaces(as_prose(MILL)) == expected
    assert as_prose("\" Up \" isn 't the ' new ' one of the mills ' .") == "\"Up\" isn't the 'new' one of the mills'."
    assert as_prose(ARTICLE) == ARTICLE


def test_the_raw_files_give_an_article_a_row(raw):
    rows = read_texts(as_json_lines(raw, "wikitext") / "train.jsonl")
    assert [collapse_spaces(row.document) for row in rows] == list(map(collapse_spaces, ARTICLES))
    shutil.copy(raw / "wiki.train.raw", raw / "wiki.train.tokens")
    with pytest.raises(InputError, match="several train files"):
        as_json_lines(raw, "wikitext")


@pytest.mark.slow
def test_tensorflow_datasets_gives_passages_that_are_their_own_targets(raw, tmp_path):
    shutil.make_archive(raw.parent / "archive", "zip", raw.parent, raw.name)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=raw.parent)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/archive.zip"
        run = subprocess.run([sys.executable, "-m", "tests.prepare_wikitext", url, tmp_path], cwd=ROOT)
        server.shutdown()
    assert run.returncode == 0
    config = load_config(PRESETS, WIKITEXT, ["tiny"], {"data.tfds_dir": str(tmp_path), "data.download_host": ""})
    tokenizer, layout = Tokenizer.pretrained(TOKENIZER_FOLDER), Layout(Framing.PLAIN, 64, 16)
    examples = list(prepare_data(config, tokenizer, layout).splits["train"])
    text = "".join("".join(example.document for example in examples).split())
    wanted = ["".join(as_prose(article).split()) for article in ARTICLES]
    assert text in ("".join(wanted), "".join(reversed(wanted)))
    for row in (training_row(example, tokenizer, layout, 64) for example in examples):
        assert row.source.plain.ids.tolist() == row.target.tolist()


@pytest.mark.slow
def test_fine_tuning_starts_from_the_pretrained_networks(corpus, tmp_path):
    for split in ("train", "validation"):
        (tmp_path / f"{split}.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in ARTICLES))
    settings = {"model.extractor": REFERENCES / "roberta", "model.abstractor": TOKENIZER_FOLDER}
    settings |= {"train.validate_every": 0, "train.steps": 40}
    short = {"data.max_source_tokens": 64, "data.max_target_tokens": 64}
    assert train.main(training_arguments(tmp_path, tmp_path / "pre", "tiny", WIKITEXT, **settings, **short)) == 0
    first, *_, last = read_metrics(tmp_path / "pre")
    assert last["task_loss"] < first["task_loss"] - 0.5

    settings |= {"train.warm_start": tmp_path / "pre", "train.steps": 1, "train.frozen": "extractor/|head/"}
    assert train.main(training_arguments(corpus, tmp_path / "tuned", "token,tiny", **settings)) == 0
    text = "The mill stood still. The train left."
    before, after = (Summarizer.load(tmp_path / name)(text, extractive=True) for name in ("pre", "tuned"))
    assert before == after and len({sentence.score for sentence in after.sentences}) == 2
