"""One device, eight simulated ones, and two real processes on loopback."""

import json
import os
import pickle
import shutil
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO

import jax
import numpy as np
import pytest

import ease_jax.train
import esca_jax.train
from evisum import InputError, cli
from evisum.blocks import Block, BlockKind
from evisum.documents import Document
from evisum_core import hosts
from tests.helpers import CONFIG, REFERENCES, ROOT, generate_rows, read_metrics, training_arguments, write_rows

MAINS = {"esca": esca_jax.train.main, "ease": ease_jax.train.main}
FSDP, VALIDATING = {"train.fsdp": True}, {"train.validate_every": 4}
WITH_DROPOUT = {
    "esca": {"model.decoder_dropout": 0.2, "model.sentence_dropout": 0.1},
    "ease": {"model.extractor": REFERENCES / "bart", "model.abstractor": REFERENCES / "bart"},
}
# Settings on one device, two hosts and eight devices. Each is slow to compile, so only one model tries it.
LEGS = {
    "esca": ({}, {"train.microbatch_size": 2}, FSDP),
    "ease": (VALIDATING, VALIDATING | FSDP, FSDP | {"train.remat": True}),
}


def python(*words, cwd=ROOT, **environment):
    shared = {"JAX_COMPILATION_CACHE_DIR": jax.config.jax_compilation_cache_dir, "PYTHONPATH": str(ROOT)}
    shared |= {"JAX_PLATFORMS": "cpu", "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    environment = os.environ | shared | environment
    command = [sys.executable, "-m", *map(str, words)]
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=300)


def two_hosts(folder, *words, devices=1, expected=None):
    """Each has a folder of its own, and the second no prepared data."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{free.getsockname()[1]}"
    job = {"JAX_COORDINATOR_ADDRESS": address, "JAX_COORDINATOR_BIND_ADDRESS": address, "JAX_NUM_PROCESSES": "2"}
    job |= {"JAX_NUM_CPU_DEVICES": str(devices), "EVISUM_DEVICES": expected or f"cpu:{2 * devices}"}

    def host(index):
        (own := folder / f"host-{index}").mkdir(exist_ok=True)
        cache = {"EVISUM_CACHE": str(folder / "cache")} if index else {}
        return python(*words, cwd=own, JAX_PROCESS_ID=str(index), **job, **cache)

    with ThreadPoolExecutor(2) as threads:
        return list(threads.map(host, range(2)))


def assert_statuses(runs, *statuses):
    assert [run.returncode for run in runs] == list(statuses), "\n".join(run.stderr for run in runs)


@pytest.mark.slow
@pytest.mark.parametrize("name", MAINS)
def test_a_run_moves_between_hosts_and_devices_through_a_kill_and_signals(name, corpus, tmp_path):
    """With dropout and the gates' noise. Three validation rows divide among nothing."""
    settings = {"train.steps": 8, "train.log_every": 1, "train.checkpoint_every": 2, "train.validate_every": 0}
    settings |= {"data.validation_rows": 3, **WITH_DROPOUT[name]}
    on_one, on_hosts, on_devices = LEGS[name]
    moving = tmp_path / "host-0/run"
    assert MAINS[name](training_arguments(corpus, tmp_path / "still", **settings | on_one)) == 0

    def faulty(signal_name, step, workdir, more):
        arguments = training_arguments(corpus, workdir, **settings | more)
        return "tests.faulty", signal_name, step, f"{name}_jax.train", *arguments

    lead, killed = two_hosts(tmp_path, *faulty("SIGKILL", 4, "run", on_hosts))
    assert killed.returncode == -signal.SIGKILL and lead.returncode not in (0, 143), lead.stderr
    relaunched = two_hosts(tmp_path, *faulty("SIGTERM", 5, "run", on_hosts))
    assert_statuses(relaunched, 143, 143)
    assert "Resuming after step 2" in relaunched[0].stderr and not any((tmp_path / "host-1").iterdir())

    sharded = python(*faulty("SIGINT", 7, moving, on_devices), JAX_NUM_CPU_DEVICES="8")
    assert_statuses([sharded], 130)
    assert "8 cpu device(s)" in sharded.stderr and "Resuming after step 5" in sharded.stderr
    assert MAINS[name](training_arguments(corpus, moving, **settings)) == 0

    found, expected = read_metrics(moving), read_metrics(tmp_path / "still")
    for row, reference in zip(found, expected, strict=True):
        assert row == pytest.approx({key: reference[key] for key in row}, rel=1e-5, abs=1e-5)
    assert [row["step"] for row in found if "validation/rouge1" in row] == ([4] if on_one else [])


@pytest.mark.slow
@pytest.mark.parametrize("name", MAINS)
def test_pmap_gives_the_same_losses(name):
    assert_statuses([run := python("tests.under_pmap", name, JAX_NUM_CPU_DEVICES="4")], 0)
    ours, expected = json.loads(run.stdout)
    assert ours == pytest.approx(expected, rel=1e-5) and abs(ours[0] - ours[2]) > 0.01


@pytest.mark.slow
def test_hosts_summarize_and_evaluate_each_document_once(selector_workdir, tmp_path, capsys, monkeypatch):
    rows = list(generate_rows(7, seed=4))
    (alone := tmp_path / "alone").mkdir()
    write_rows(alone / "test.jsonl", rows)
    write_rows(alone / "some.jsonl", [*rows[:2], {"id": "bad", "document": ""}, *rows[2:]])
    shutil.copytree(alone, tmp_path / "host-0")
    monkeypatch.chdir(alone)

    summarize = ["summarize", "some.jsonl", "--model", str(selector_workdir), "--format", "json"]
    assert cli.main(summarize) == 1
    lead, other = two_hosts(tmp_path, "evisum", *summarize, devices=2)
    assert_statuses([lead, other], 1, 0)
    found, expected = ([json.loads(x) for x in out.splitlines()] for out in (lead.stdout, capsys.readouterr().out))
    assert [(x["id"], x["summary"]) for x in found] == [(x["id"], x["summary"]) for x in expected] and len(found) == 7
    assert lead.stderr.count("is empty") == 1 and not other.stdout

    evaluate = ["evaluate", ".", "--model", str(selector_workdir), "--baselines", "lead", "--output", "scores"]
    evaluate += ["--probe-rows", "3", "--format", "markdown"]
    assert cli.main(evaluate) == 0
    assert_statuses(runs := two_hosts(tmp_path, "evisum", *evaluate), 0, 0)
    assert runs[0].stdout == capsys.readouterr().out and not any((tmp_path / "host-1").iterdir())


@pytest.mark.slow
def test_all_hosts_name_a_wrong_device_count_and_the_leads_error(tmp_path):
    for expected, message in [("tpu:2", "came up on the devices cpu:2"), (None, "missing.jsonl")]:
        runs = two_hosts(tmp_path, "evisum", "evaluate", "missing.jsonl", expected=expected)
        assert_statuses(runs, 1, 1)
        assert all(message in run.stderr and "Traceback" not in run.stderr for run in runs)


@pytest.mark.slow
def test_the_memory_report_shows_what_fsdp_and_remat_save():
    def report(*settings):
        sizes = ["--config.model.random.layers=3", "--config.model.random.heads=16", "--config.train.batch_size=64"]
        run = python("ease_jax.train", f"--config={CONFIG}:tiny", "--memory=4", *sizes, *settings)
        assert_statuses([run], 0)
        return {part: float(size) for part, size in (x.strip("| ").split(" | ") for x in run.stdout.splitlines()[2:])}

    with ThreadPoolExecutor(2) as threads:
        plain, frugal = threads.map(
            lambda x: report(*x), [[], ["--config.train.fsdp=True", "--config.train.remat=True"]]
        )
    assert plain["Optimizer"] == pytest.approx(2 * plain["Weights"], rel=0.01)
    assert frugal["Weights"] == pytest.approx(plain["Weights"] / 4, rel=0.1)
    assert frugal["Activations and scratch"] < 0.85 * plain["Activations and scratch"]


@pytest.mark.parametrize(("items", "shares"), [(0, 3), (2, 5), (7, 3), (9, 3)])
def test_dealt_items_come_back_in_order(items, shares):
    assert hosts.interleaved([range(items)[start::shares] for start in range(shares)]) == list(range(items))


def test_messages_between_hosts_hold_data_and_never_code():
    def received(value):
        return hosts._DataReader(BytesIO(pickle.dumps(value))).load()

    assert received([Document(1, "Text."), np.float32(2)]) == [Document(1, "Text."), 2]
    assert received(Block(0, BlockKind.TITLE)).kind is BlockKind.TITLE
    assert str(received(InputError("why"))) == "why"
    for code in (print, cli.main, np.load):
        with pytest.raises(pickle.UnpicklingError):
            received(code)
