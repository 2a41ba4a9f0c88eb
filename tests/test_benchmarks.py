"""The benchmarks' machinery and our own jobs, at tiny shapes. The peers need PyTorch."""

import importlib.util
import math
import subprocess
import sys

import pytest

from benchmarks import accelerator, inference, preparing, training
from benchmarks.limits import Sizes
from benchmarks.race import Entry, Setup, race, rows
from tests.helpers import ROOT


def script(code, **setting):
    return Entry(
        "processes.command", {"words": [sys.executable, "-c", code], "cache": "", "emptied": []}, setting, False
    )


def test_a_race_keeps_the_best_setting_that_works_and_every_round():
    sleep = "import sys, time; time.sleep(float(sys.argv[1]))"
    peers = [script(sleep, variant=seconds) for seconds in ("fails", "0", "1.5")]
    finishes = race({"evisum": [script("x = bytearray(b'1') * 600_000_000")], "peer": peers}, Setup(sys.executable, 2))
    ours, peer = rows("Work", finishes, least_seconds=finishes["evisum"].seconds / 2)
    assert [len(finish.runs) for finish in finishes.values()] == [2, 2]
    assert (peer["System"], ours["Of the limit"]) == ("peer, variant 0", "50%") and float(ours["Peak GB"]) >= 0.6
    with pytest.raises(ChildProcessError):
        race({"peer": peers[:1]}, Setup(sys.executable, 1))


def test_operations_are_those_of_bart_large():
    large = accelerator.REAL.large
    assert large.step_weights == 12 * (4 + 2 + 8) * 1024**2 + 50265 * 1024
    assert Sizes(8, 1, 32).encoding(5) == 2 * 5 * (4 * 8 * 8 + 2 * 8 * 32) + 2 * 2 * 5 * 5 * 8


def test_the_peers_oracle_finds_what_ours_finds(corpus):
    assert preparing.labels(str(corpus), 9, "rouge-score")() == preparing.labels(str(corpus), 9, "bertsum")() >= 9


@pytest.mark.slow
def test_our_jobs_run_on_random_weights(monkeypatch):
    monkeypatch.setattr(training, "keep_freed_memory", lambda: None)
    bart = accelerator.architecture("bart", accelerator.TINY.large)
    assert inference.random_decoding(bart, 16, 6, documents=2, batch=2)() == 2
    step = training.training(accelerator.examples(2, 40, 8, 99), {"abstractor": bart}, "", microbatch=2)
    assert step() == pytest.approx(math.log(99), abs=0.2)


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs PyTorch")
def test_the_accelerators_benchmark_runs_on_a_cpu():
    command = [sys.executable, "-m", "benchmarks", "accelerator", "--tiny", "--rounds", "1"]
    table = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True).stdout
    assert [table.count(f"| {name}, ") for name in ("evisum", "transformers", "torch.compile")] == [4, 3, 2]
