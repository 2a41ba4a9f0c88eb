"""Every cache rebuilds a corrupt or outdated entry, is private to its user, and cleans up after SIGKILL."""

import importlib.metadata
import importlib.util
import os
import shutil
import signal
import stat
import subprocess
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Barrier
from types import SimpleNamespace

import fsspec
import jax
import numpy as np
import psutil
import pytest
from jax._src import compilation_cache

from evisum.encodings import OnDisk
from evisum_core import source_digest
from evisum_core.buckets import Bucket, located
from evisum_core.cache_entries import (
    create_directory_entry,
    ensure_directory_entry,
    read_checksums,
    read_file_entry,
    read_file_entry_into,
    verify_directory_entry,
    write_file_entry,
)
from evisum_core.data import cache, raw
from evisum_core.data.corpus import Corpus, Recipe
from evisum_core.data.examples import annotate, write_examples
from evisum_core.data.worker import compute_worker_digest
from evisum_core.nn import inference
from evisum_core.runtime import use_compilation_cache
from evisum_core.source_digest import compute_source_digest, find_dependencies
from evisum_core.temporary import create_temporary_directory
from evisum_core.tokenizer import Tokenizer
from experiments import feature_store
from tests.helpers import ROOT, TOKENIZER_FOLDER, generate_rows, training_arguments, write_rows
from tests.test_scale import assert_statuses, two_hosts

TOKENIZER = Tokenizer.pretrained(TOKENIZER_FOLDER)
RECIPE = Recipe(TOKENIZER.definition, 0, "bertsum", None, None, {"train": 0})
CORRUPTIONS = "truncated", "empty", "bit_flip", "appended", "deleted"
RELEASED_CORPUS_DIGEST = "9a594b69dfcb39c23036fe464bae4a5b189eafcbdf1c738d7ccb6b746599119d"


def corrupt_file(path, corruption):
    """Preserves the modification time, as a disk fault does."""
    content, status = bytearray(path.read_bytes()), path.stat()
    if corruption == "deleted":
        path.unlink()
        return
    if corruption == "bit_flip":
        content[len(content) // 2] ^= 1
    path.write_bytes(
        {"truncated": content[:-4], "empty": b"", "bit_flip": content, "appended": content + bytes(4)}[corruption]
    )
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def read_files(directory):
    return {path.relative_to(directory): path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def assert_private(directory):
    for path in [directory, *directory.rglob("*")]:
        assert stat.S_IMODE(path.stat().st_mode) == (0o700 if path.is_dir() else 0o600), path


def assert_rebuilt_after_corruption(directory, load_value, builds):
    """Corrupts each file under `directory` in each way. `builds` gains an element whenever the entry is built."""
    expected = load_value()
    assert load_value() == expected and len(builds) == 1
    assert (files := read_files(directory))
    for name in (name for name, content in files.items() if content):
        for corruption in CORRUPTIONS:
            builds.clear()
            corrupt_file(directory / name, corruption)
            assert load_value() == expected and len(builds) == 1, (name, corruption)
            assert read_files(directory) == files
    assert load_value() == expected and len(builds) == 1
    assert_private(directory)


def record_calls(monkeypatch, owner, name):
    calls, function = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: calls.append(arguments) or function(*arguments))
    return calls


def wait_until(condition, timeout):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, f"the condition is still false after {timeout} s"
        time.sleep(0.02)


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.fixture
def cache_root(tmp_path, monkeypatch):
    monkeypatch.setenv("EVISUM_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def prepare_calls(cache_root, tmp_path, monkeypatch):
    """Writes a corpus to `tmp_path`, and replaces the TensorFlow worker with a function that writes the same files."""
    write_rows(tmp_path / "train.jsonl", generate_rows(2, seed=0))
    calls = []

    def prepare_in_process(function_name, corpus, recipe, output_directory):
        calls.append(function_name)
        (output_directory / "tokenizer.json").write_text(recipe.tokenizer, encoding="utf-8")
        (output_directory / "train").mkdir()
        examples = (annotate(row.document, row.summary, TOKENIZER, "bertsum", None) for row in corpus.rows("train"))
        write_examples(examples, output_directory / "train")

    monkeypatch.setattr(cache, "call_in_worker", prepare_in_process)
    return calls


@pytest.fixture
def edit_module(tmp_path, monkeypatch):
    """Redirects source digests to a copy of `evisum_core`, and returns a function that appends to a file of it."""
    package = shutil.copytree(ROOT / "evisum_core", tmp_path / "source", ignore=shutil.ignore_patterns("__pycache__"))
    find_spec, spec = importlib.util.find_spec, SimpleNamespace(origin=package / "__init__.py")
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: spec if name == "evisum_core" else find_spec(name))

    def append_source(name, source="\nEDITED = True\n"):
        (package / name).parent.mkdir(exist_ok=True)
        with (package / name).open("a") as file:
            file.write(source)

    return append_source


def test_file_entry_detects_every_bit_flip_and_truncation(tmp_path):
    write_file_entry(path := tmp_path / "entry", b"content")
    entry, buffer = path.read_bytes(), memoryview(bytearray(7))
    assert read_file_entry_into(path, buffer) and read_file_entry(path) == buffer == b"content"
    assert not read_file_entry_into(path, buffer[:6])
    for index in range(len(entry)):
        for corrupt_entry in (entry[:index], entry[:index] + bytes([entry[index] ^ 1]) + entry[index + 1 :]):
            path.write_bytes(corrupt_entry)
            assert read_file_entry(path) is None and not read_file_entry_into(path, buffer)


def test_concurrent_builds_keep_the_first_entry(cache_root):
    barrier = Barrier(3, timeout=30)

    def load_value(value):
        def write_value(output_directory):
            barrier.wait()
            (output_directory / "value").write_text(value)

        return (ensure_directory_entry(cache_root / "data/key", write_value) / "value").read_text()

    with ThreadPoolExecutor(3) as threads:
        assert len(set(threads.map(load_value, "abc"))) == 1
    assert os.listdir(cache_root / "data") == ["key"]


def test_corrupt_prepared_data_is_rebuilt(prepare_calls, cache_root, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(cache, "compute_worker_digest", lambda: "constant")  # It would be computed 50 times.
    (cache_root / "data").mkdir(0o755, parents=True)

    def load_examples():
        examples = cache.prepared(Corpus(str(tmp_path)), RECIPE).splits["train"]
        return [[values.tolist() for values in example.fields.values()] for example in examples]

    assert_rebuilt_after_corruption(cache_root / "data", load_examples, prepare_calls)
    assert "failed checksum verification; rebuilding it" in capsys.readouterr().err


def test_edited_source_rebuilds_prepared_data_with_the_same_corpus_digest(prepare_calls, edit_module, tmp_path):
    (tmp_path / "train.jsonl").write_bytes(b'{"document": "Rain fell. It stopped.", "summary": "Rain fell."}\n')
    cache.prepared(Corpus(str(tmp_path)), RECIPE)
    for name, expected_build_count in [
        ("data/oracles.py", 1),
        ("text.py", 1),
        ("tokenizer.py", 1),
        ("data/examples.py", 1),
        ("data/rows.py", 1),
        ("data/tasks.py", 1),
        ("training/loop.py", 0),
        ("errors.py", 0),
    ]:
        prepare_calls.clear()
        edit_module(name)
        # Released workdirs store this digest, and resume only if it matches.
        assert cache.prepared(Corpus(str(tmp_path)), RECIPE).digest == RELEASED_CORPUS_DIGEST
        assert len(prepare_calls) == expected_build_count, name


def test_worker_digest_ignores_the_install_path_and_tensorflow(request, monkeypatch):
    expected, get_version = compute_worker_digest(), source_digest.get_library_version
    request.getfixturevalue("edit_module")
    for library, is_dependency in [("tokenizers", True), ("regex", True), ("tensorflow", False), ("tqdm", False)]:
        monkeypatch.setattr(
            source_digest, "get_library_version", lambda name, changed=library: get_version(name) * (name != changed)
        )
        assert (compute_worker_digest() != expected) == is_dependency, library


def test_dependencies_include_new_modules_data_files_and_libraries(edit_module):
    edit_module("example/__init__.py", "")
    edit_module("example/first.py", "import os.path\ndef load():\n    from . import second\n")
    edit_module("example/second.py", "import yaml, numpy.linalg\nfrom .first import load\nNAME = 'words.txt'\n")
    edit_module("example/words.txt", "Lt.")
    dependencies = find_dependencies("evisum_core.example.first")
    modules = {f"evisum_core.example.{name}" for name in ("first", "second", "second:words.txt")}
    assert set(dependencies) == {*modules, "numpy", "yaml"}
    assert (dependencies["numpy"], dependencies["yaml"]) == (np.__version__, importlib.metadata.version("PyYAML"))
    previous_digest = compute_source_digest("evisum_core.example.first")
    edit_module("example/words.txt", "Col.")
    assert compute_source_digest("evisum_core.example.first") != previous_digest


def test_corrupt_or_outdated_raw_corpus_is_converted_again(cache_root, edit_module, tmp_path, monkeypatch):
    (story := tmp_path / "stories/train/a.story").parent.mkdir(parents=True)
    story.write_text("The dam was sold.\n\n@highlight\n\nDam sold")
    builds = record_calls(monkeypatch, raw, "_write")

    def load_rows():
        return list(Corpus(str(tmp_path / "stories")).on_disk(["train"]).rows("train"))

    assert_rebuilt_after_corruption(cache_root / "corpora", load_rows, builds)
    edit_module("data/stories.py")
    assert load_rows() and len(builds) == 2
    status = story.stat()
    story.write_text(story.read_text().replace("dam", "inn"))
    os.utime(story, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert load_rows()[0].document == "The inn was sold."


def test_corrupt_tfds_export_is_exported_again(cache_root, tmp_path, monkeypatch):
    corpus, builds = Corpus(tfds_name="news:1.0.0", tfds_dir=str(tmp_path)), []
    corpus.defining_file("test").parent.mkdir(parents=True)
    corpus.defining_file("test").write_text("{}")

    def export_in_process(function_name, corpus, split, path):
        builds.append(function_name)
        write_rows(path, generate_rows(2, seed=0))

    monkeypatch.setattr("evisum_core.data.corpus.call_in_worker", export_in_process)
    monkeypatch.setattr("evisum_core.data.corpus.compute_worker_digest", lambda: "constant")
    assert_rebuilt_after_corruption(cache_root / "corpora", lambda: list(corpus.rows("test")), builds)


def test_corrupt_bucket_download_is_downloaded_again(cache_root, tmp_path, monkeypatch):
    url, filesystem = f"memory://{tmp_path.name}", fsspec.filesystem("memory")
    filesystem.pipe({f"{url}/a/rows.jsonl": b'{"document": "Text."}\n', f"{url}/.evisum-checksums": b"uploaded"})
    builds = record_calls(monkeypatch, Bucket, "download")
    assert_rebuilt_after_corruption(cache_root / "buckets", lambda: (located(url) / "a/rows.jsonl").read_text(), builds)
    filesystem.rm(url, recursive=True)


def test_corrupt_or_outdated_weights_are_converted_again(cache_root, edit_module, monkeypatch):
    matrix, builds = np.arange(512, dtype=np.float32).reshape(8, 64), []
    monkeypatch.setattr(inference, "stored_weights", lambda *_: builds.append(1) or [("tokens", matrix)])

    def load_weights():
        shapes = {"tokens": jax.ShapeDtypeStruct(matrix.shape, matrix.dtype)}
        weights = inference.pretrained_weights(TOKENIZER_FOLDER, "bart", shapes, "bfloat16")
        return np.asarray(weights["tokens"]).tobytes()

    assert_rebuilt_after_corruption(cache_root / "weights", load_weights, builds)
    edit_module("nn/quantized.py")
    assert load_weights() and len(builds) == 2 and len(read_files(cache_root / "weights")) == 1


def test_corrupt_encoding_is_encoded_again(cache_root):
    builds = []

    def encode_sentences(sentences):
        builds.append(sentences)
        return [np.arange(256, dtype=np.float32), np.arange(3)]

    def load_encoding():
        return [array.tolist() for array in OnDisk("model")(["Rain fell."], encode_sentences)]

    assert_rebuilt_after_corruption(cache_root / "encodings", load_encoding, builds)


def test_corrupt_features_are_computed_again(cache_root, monkeypatch):
    abstractor, window, builds = SimpleNamespace(checkpoint="model"), SimpleNamespace(sentences=[[5, 6]]), []
    monkeypatch.setattr(feature_store, "summed_states", lambda *_: builds.append(1) or np.arange(256.0)[None])
    assert_rebuilt_after_corruption(
        cache_root / "features", lambda: feature_store.stored_states(abstractor, window).tolist(), builds
    )


@contextmanager
def reset_compilation_cache():
    """Unsets JAX's cache directory, and restores the test session's settings on exit."""
    names = "jax_compilation_cache_dir", "jax_persistent_cache_min_compile_time_secs"
    previous_values = {name: getattr(jax.config, name) for name in names}
    jax.config.update("jax_compilation_cache_dir", None)
    compilation_cache.reset_cache()
    try:
        yield
    finally:
        for name, value in previous_values.items():
            jax.config.update(name, value)
        compilation_cache.reset_cache()


@pytest.mark.parametrize("has_custom_directory", [False, True])
def test_corrupt_compilation_entry_is_replaced_without_a_warning(cache_root, has_custom_directory, monkeypatch):
    directory = cache_root / ("custom" if has_custom_directory else "compiled")
    builds = record_calls(monkeypatch, compilation_cache, "put_executable_and_time")

    def run_new_function():
        return float(jax.jit(lambda x: 3 * x + 1)(np.float32(2)))

    with reset_compilation_cache(), warnings.catch_warnings(action="error"):
        if has_custom_directory:
            jax.config.update("jax_compilation_cache_dir", str(directory))
        use_compilation_cache()
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        assert run_new_function() == 7
        (entry,) = directory.glob("*-cache")
        for corruption in CORRUPTIONS:
            builds.clear()
            corrupt_file(entry, corruption)
            assert run_new_function() == run_new_function() == 7 and len(builds) == 1, corruption
    # A program that shares the directory, and does not import evisum, can read the entry.
    decompress = compilation_cache.decompress_executable
    assert decompress(entry.read_bytes()) == decompress(read_file_entry(entry))
    assert has_custom_directory or stat.S_IMODE(directory.stat().st_mode) == 0o700


def test_copy_that_differs_from_its_original_is_rejected(cache_root):
    original = ensure_directory_entry(cache_root / "original", lambda path: (path / "value").write_text("a"))
    with (
        pytest.raises(OSError, match="does not match the checksums"),
        create_directory_entry(cache_root / "copy", read_checksums(original)) as output_directory,
    ):
        (output_directory / "value").write_text("b")
    assert not (cache_root / "copy").exists()


@pytest.mark.slow
def test_second_host_replaces_a_corrupt_or_different_copy(tmp_path, monkeypatch):
    monkeypatch.setenv("EVISUM_CACHE", str(tmp_path / "lead"))
    lead, second, names = tmp_path / "lead/data", tmp_path / "cache/data", [*CORRUPTIONS, "valid", "different", "new"]

    def write_files(output_directory, content=bytes(range(150))):
        (output_directory / "train").mkdir()
        (output_directory / "train/tokens.bin").write_bytes(content)
        (output_directory / "train/oracle.bin").touch()

    for name in names:
        ensure_directory_entry(lead / name, write_files)
    for name in [*CORRUPTIONS, "valid"]:
        shutil.copytree(lead / name, second / name)
    for corruption in CORRUPTIONS:
        corrupt_file(second / corruption / "train/tokens.bin", corruption)
    ensure_directory_entry(second / "different", lambda path: write_files(path, b"other tokens"))
    runs = two_hosts(tmp_path, "tests.broadcast_cache_entries", *names)
    assert_statuses(runs, 0, 0)
    assert read_files(second) == read_files(lead) and all(verify_directory_entry(second / name) for name in names)
    assert [run.stderr.count("failed checksum verification") for run in runs] == [0, len(CORRUPTIONS) + 1]
    assert_private(second)


@pytest.mark.parametrize("kills_cleanup_process", [False, True])
def test_temporary_directory_is_deleted_after_sigkill(tmp_path, kills_cleanup_process):
    script = f"""
import pathlib, time
from evisum_core.temporary import create_temporary_directory
with create_temporary_directory(pathlib.Path({str(tmp_path)!r})) as directory:
    print(directory, flush=True)
    time.sleep(60)
"""
    with subprocess.Popen([sys.executable, "-c", script], cwd=ROOT, stdout=subprocess.PIPE, process_group=0) as owner:
        try:
            directory = Path(owner.stdout.readline().decode().strip())
            with create_temporary_directory(tmp_path):
                assert directory.is_relative_to(tmp_path) and directory.exists()
            if kills_cleanup_process:
                (cleanup_process,) = psutil.Process(owner.pid).children()
                cleanup_process.kill()
        finally:
            os.killpg(owner.pid, signal.SIGKILL)
    if kills_cleanup_process:
        with create_temporary_directory(tmp_path):
            assert not directory.exists()
    wait_until(lambda: not os.listdir(tmp_path), timeout=10)


@pytest.mark.slow
def test_killed_trainer_leaves_no_process_or_temporary_directory(cache_root, tmp_path):
    if not importlib.util.find_spec("seqio"):
        pytest.skip("needs the train extra")
    write_rows(tmp_path / "validation.jsonl", generate_rows(20, seed=0))
    (tmp_path / "train.jsonl").write_text((tmp_path / "validation.jsonl").read_text() * 1000)
    (system_temporary_directory := tmp_path / "tmp").mkdir()
    command = [sys.executable, "-m", "esca_jax.train", *training_arguments(tmp_path, tmp_path / "workdir")]
    with subprocess.Popen(command, cwd=ROOT, env=os.environ | {"TMPDIR": str(system_temporary_directory)}) as trainer:

        def has_written_examples():
            assert trainer.poll() is None
            return any(path.stat().st_size for path in cache_root.rglob("document.bin"))

        try:
            wait_until(has_written_examples, timeout=200)
            descendants = psutil.Process(trainer.pid).children(recursive=True)
            assert any("multiprocessing.spawn" in " ".join(process.cmdline()) for process in descendants)
        finally:
            trainer.kill()
    wait_until(lambda: not any(map(is_running, descendants)), timeout=20)
    assert set(os.listdir(cache_root)) == {"compiled", "data"}
    assert not os.listdir(cache_root / "data") and not os.listdir(system_temporary_directory)
