import gc
import gzip
import io
import os
import shutil
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import jax
import pytest

from evisum import Summarizer, cli, read_documents
from experiments import train_selector
from tests.helpers import generate_rows, selector_arguments, write_rows

# The tests' tolerances are the CPU's, and each worker would reserve most of a GPU's memory.
jax.config.update("jax_platforms", os.environ.setdefault("JAX_PLATFORMS", "cpu"))


@pytest.fixture(scope="session", autouse=True)
def private_cache():
    """Tests start from an empty cache, and leave the user's alone."""
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("EVISUM_CACHE", folder)
        jax.config.update("jax_compilation_cache_dir", os.path.join(folder, "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.3)
        yield


@pytest.fixture(scope="session", autouse=True)
def quick_compiler():
    """Small models take far longer to compile than to run."""
    gc.set_threshold(200_000)  # Tracing makes many objects, and the usual threshold searches them all too often.
    quick = not os.environ.get("EVISUM_TEST_PRETRAINED")
    jax.config.update("jax_disable_most_optimizations", quick)
    os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = str(quick)  # So that commands round as their tests do.


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    write_rows(folder / "validation.jsonl", generate_rows(8, seed=2))
    write_rows(folder / "rows", generate_rows(64, seed=3))
    (folder / "train.jsonl.gz").write_bytes(gzip.compress((folder / "rows").read_bytes(), mtime=0))
    return folder


@pytest.fixture(scope="session")
def selector_workdir(corpus, tmp_path_factory):
    """The default model's recipe, with a small random BART in place of the pretrained one."""
    if not find_spec("seqio"):
        pytest.skip("needs the train extra")
    folder = tmp_path_factory.mktemp("selector")
    assert train_selector.main(selector_arguments(corpus, folder)) == 0
    return folder


@pytest.fixture(scope="session")
def summarizer(selector_workdir):
    return Summarizer.load(selector_workdir)


@pytest.fixture
def command(summarizer, monkeypatch, capsys):
    """Runs `evisum summarize` on the model that is already loaded."""
    monkeypatch.setattr(Summarizer, "load", lambda *arguments: Summarizer(summarizer.model))

    def run(*arguments):
        return cli.main(["summarize", *map(str, arguments)]), *capsys.readouterr()

    return run


@pytest.fixture
def float64():
    with jax.enable_x64(True):
        yield


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def tab(browser):
    """A test fails on any error in its page."""
    page, errors = browser.new_page(viewport={"width": 1280, "height": 900}), []
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("console", lambda message: "Content Security" in message.text and errors.append(message.text))
    yield page
    page.close()
    assert not errors


@pytest.fixture
def read(tmp_path, monkeypatch):
    """What is read from a file with this name and content, or from a pipe for "-"."""
    monkeypatch.chdir(tmp_path)

    def read(name, content, column=None):
        data = content.encode() if isinstance(content, str) else content
        if name == "-":
            monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        else:
            Path(name).write_bytes(data)
        return list(read_documents(name, column))

    return read
