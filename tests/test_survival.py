"""What can befall a run, on a linear model that trains in a moment. fsspec's memory stands in for a bucket."""

import json
import resource
import shutil
import signal
import sys
import threading
import uuid
from dataclasses import replace

import fsspec
import jax
import numpy as np
import pytest

from evisum import InputError, Summarizer
from evisum_core.buckets import located
from evisum_core.data.corpus import Corpus
from evisum_core.errors import Stopped
from evisum_core.method import Term
from evisum_core.tokenizer import Tokenizer
from evisum_core.training import checkpoints, loop, mirror
from evisum_core.training.claim import claimed
from evisum_core.training.config import load_config
from evisum_core.training.presets import Presets, optimizer_group
from evisum_core.training.workdir import Manifest, local_workdir, saved_steps
from experiments import soak
from tests.faulty import signalling
from tests.helpers import ARTICLE, CONFIG, ROOT, TOKENIZER_FOLDER, read_metrics

SETTINGS = {"train.steps": 12, "train.batch_size": 4, "train.log_every": 3, "train.checkpoint_every": 4}
PRESETS = Presets("linear", SETTINGS | {"train.validate_every": 0, **optimizer_group("all", ".", 0.01, 2)}, {})
ROWS = np.random.default_rng(0).standard_normal((20, 512), np.float32)
SHAPES = {"map": jax.ShapeDtypeStruct((512, 512), np.float32)}
JOB = loop.Job(
    shapes=SHAPES,
    initial_weights=lambda: {"map": np.random.default_rng(1).standard_normal((512, 512), np.float32)},
    loss=lambda weights, batch, noise: {"square": Term(((batch @ weights["map"]) ** 2).sum(), batch.size)},
    examples=len(ROWS),
    row=ROWS.__getitem__,
    validate=lambda weights: {"loss": float(weights["map"].std())},
)
FILES = fsspec.filesystem("memory")


def train(place, job=JOB, **settings):
    config = load_config(PRESETS, CONFIG, [], {f"train.{key}": value for key, value in settings.items()})
    with claimed(str(place), PRESETS, config) as claim:
        claim.describe(Manifest("linear", config, {}, ""), Tokenizer.pretrained(TOKENIZER_FOLDER))
        loop.fit(job, config, claim)


def outcome(place):
    workdir = local_workdir(place)
    return read_metrics(workdir), checkpoints.final_weights(workdir, SHAPES)["map"].tobytes()


def train_until(step, place, **settings):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(Stopped):
        patch.setattr(loop, "batch_indices", signalling(signal.SIGTERM, step))
        train(place, **settings)


def flip_a_bit(checkpoint):
    largest = max(filter(lambda path: path.is_file(), checkpoint.rglob("*")), key=lambda path: path.stat().st_size)
    content = bytearray(largest.read_bytes())
    content[len(content) // 2] ^= 1
    largest.write_bytes(content)


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    train(workdir := tmp_path_factory.mktemp("undisturbed"))
    return outcome(workdir)


@pytest.fixture
def url(monkeypatch):
    monkeypatch.setattr(mirror, "RENEW_SECONDS", 0.1)
    return f"memory://bucket/{uuid.uuid4()}"


@pytest.mark.parametrize("in_bucket", [False, True])
def test_signals_between_and_at_rows_change_nothing(undisturbed, in_bucket, url, tmp_path):
    place = url if in_bucket else tmp_path
    for step in (2, 4, 6, 12):
        train_until(step, place)
        assert saved_steps(local_workdir(place))[-1] == step
    train(place)
    assert outcome(place) == undisturbed
    assert saved_steps(local_workdir(place)) == [8, 12]


@pytest.mark.slow
def test_the_soak_kills_a_run_and_finds_its_end_unchanged(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.setattr(soak, "_STARTING_SHARE", 0)
    trainer = "import sys; from tests.test_survival import train; "
    trainer += "train(sys.argv[1].removeprefix('--workdir='), steps=30, log_every=1, checkpoint_every=2)"
    assert soak.main([str(tmp_path / "soak"), "--kills=1", "--seed=1", "--", sys.executable, "-c", trainer]) == 0
    assert capsys.readouterr().out.count("identical") == 2
    assert len(list((tmp_path / "soak/killed/tensorboard").iterdir())) == 2


def test_the_best_and_the_latest_are_kept_and_a_validation_that_was_cut_short_is_made_up(tmp_path):
    losses = iter([3.0, 1.0, 2.0, 4.0, 5.0, 6.0])
    job, settings = (
        replace(JOB, validate=lambda _: {"loss": next(losses)}),
        {"validate_every": 2, "keep_checkpoints": 1},
    )
    train_until(4, tmp_path, job=job, **settings)
    train(tmp_path, job, **settings)
    assert saved_steps(tmp_path) == [4, 12]
    assert [row["step"] for row in read_metrics(tmp_path) if "validation/loss" in row] == [2, 4, 6, 8, 10, 12]


@pytest.mark.parametrize("damage", [flip_a_bit, lambda path: shutil.rmtree(path / "optimizer")])
def test_a_damaged_checkpoint_is_named_and_set_aside(undisturbed, damage, tmp_path, capsys):
    train_until(9, tmp_path, keep_checkpoints=1)
    damage(tmp_path / "checkpoints/9")
    (tmp_path / "checkpoints/10.orbax-checkpoint-tmp").mkdir()
    with (tmp_path / "metrics.jsonl").open("a") as file:
        file.write('{"step": 9, "lo')
    train(tmp_path, keep_checkpoints=1)
    assert "checkpoints/9 cannot be read" in capsys.readouterr().err
    assert sorted(path.name for path in (tmp_path / "checkpoints").iterdir()) == ["12", "9.damaged"]
    assert outcome(tmp_path) == undisturbed


def test_without_a_good_checkpoint_nothing_is_changed(tmp_path):
    train_until(3, tmp_path)
    flip_a_bit(tmp_path / "checkpoints/3")
    with pytest.raises(InputError, match="3 cannot be read.*no earlier one"):
        train(tmp_path)
    assert saved_steps(tmp_path) == [3] and read_metrics(tmp_path)


def test_a_full_disk_is_named_ahead_of_the_write(tmp_path, monkeypatch):
    train_until(5, tmp_path, keep_checkpoints=1)
    nearly_full = shutil.disk_usage(tmp_path)._replace(free=2_000_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: nearly_full)
    with pytest.raises(InputError, match="8 cannot be written: the disk is full, with 2 MB free of the 4 MB"):
        train(tmp_path, keep_checkpoints=1)
    assert [path.name for path in (tmp_path / "checkpoints").iterdir()] == ["5"]


def test_a_write_that_fails_names_its_cause_and_costs_no_checkpoint(undisturbed, tmp_path):
    train_until(5, tmp_path, keep_checkpoints=1)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, limits[1]))
    try:
        with pytest.raises(InputError, match="checkpoints/8 cannot be written.*File too large"):
            train(tmp_path, keep_checkpoints=1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path.name for path in (tmp_path / "checkpoints").iterdir()] == ["5"]
    train(tmp_path)
    assert outcome(tmp_path) == undisturbed


def test_a_loss_that_is_not_finite_costs_no_checkpoint(tmp_path):
    train_until(6, tmp_path, keep_checkpoints=1)
    with pytest.raises(InputError, match="diverged by step 8: .*loss"):
        train(tmp_path, replace(JOB, row=lambda index: ROWS[index] * np.inf), keep_checkpoints=1)
    assert saved_steps(tmp_path) == [4, 6]


def test_an_upload_that_breaks_off_costs_no_checkpoint(undisturbed, url, monkeypatch):
    train_until(5, url, keep_checkpoints=1)

    def put_file(source, target, put=FILES.put_file):
        if target.endswith("optimizer/manifest.ocdbt"):
            raise ConnectionError("the line is down")
        put(source, target)

    with monkeypatch.context() as patch, pytest.raises(InputError, match="cannot be written: the line is down"):
        patch.setattr(type(FILES), "put_file", lambda _, *paths: put_file(*paths))
        train(url, keep_checkpoints=1)
    assert saved_steps(local_workdir(url))[-1] == 5
    train(url, keep_checkpoints=1)
    assert outcome(url) == undisturbed
    assert FILES.find(f"{url}/checkpoints") == FILES.find(f"{url}/checkpoints/12")


def test_a_buckets_lock_holds_while_its_run_lives(url):
    ended = threading.Event()

    def renew():
        while not ended.wait(0.02):
            FILES.pipe_file(f"{url}/.lock/1", uuid.uuid4().bytes)

    FILES.pipe_file(f"{url}/.lock/1", b"")
    (thread := threading.Thread(target=renew, daemon=True)).start()
    with pytest.raises(InputError, match="another run is writing"):
        train(url)
    ended.set()
    thread.join()
    train(url)
    assert not FILES.find(f"{url}/.lock")


def test_a_run_that_has_lost_its_lock_writes_no_more(url):
    def row(index):
        FILES.pipe_file(f"{url}/.lock/2", b"")
        return ROWS[index]

    with pytest.raises(InputError, match="another run is writing"):
        train(url, replace(JOB, row=row))
    assert not FILES.find(f"{url}/checkpoints") and FILES.exists(f"{url}/.lock/2")


def test_other_files_in_a_bucket_are_left_alone(url):
    FILES.pipe_file(f"{url}/checkpoints/7/mine", b"mine")
    with pytest.raises(InputError, match="is not a workdir, and has its own checkpoints"):
        train(url)
    assert len(FILES.find(url)) == 1


def test_data_and_models_are_read_from_a_bucket(url, corpus, selector_workdir, summarizer):
    FILES.put(f"{corpus}/", f"{url}/data", recursive=True)
    FILES.put(f"{selector_workdir}/", f"{url}/model", recursive=True)
    assert list(Corpus(f"{url}/data").on_disk().rows("train")) == list(Corpus(str(corpus)).rows("train"))
    assert Summarizer.load(f"{url}/model/")(ARTICLE, extractive=True) == summarizer(ARTICLE, extractive=True)
    for content in ({"a": 1}, {"a": 2}):
        FILES.pipe_file(f"{url}/one.jsonl", json.dumps(content).encode())
        assert json.loads(located(f"{url}/one.jsonl").read_text()) == content
        FILES.rm_file(f"{url}/one.jsonl")  # A bucket replaces an object. This mock would keep its creation time.
    with pytest.raises(InputError, match="does not exist"):
        located(f"{url}/nothing")
