"""The docs' commands and the notebooks, at a tiny size, and the docs' links."""

import importlib
import io
import pkgutil
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from evisum import loading
from evisum.explorer.server import Server
from evisum_core.training.config import load_config
from experiments import esca_table3
from tests.helpers import (
    ARTICLE,
    CONFIG,
    METHODS,
    ROOT,
    generate_rows,
    selector_arguments,
    training_arguments,
    write_rows,
)
from tests.pdf_support import build_pdf, draw_helvetica
from tests.reader_support import paragraph, run, word_file
from tests.test_study import fill

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# The tests themselves; what needs the peers or runs for minutes at any size; what overwrites the package.
LEFT_OUT = re.compile(r"run\.py (install|test|lint)|\.ci/run|-m (benchmarks|experiments\.(soak|ship_selector))")
ANSWERS = {"question 1": "Who?", "answer 1": "They", "answer": "They", "mark": "1"}


def commands(page):
    for block in re.findall(r"```sh\n(.*?)```", page.read_text(encoding="utf-8"), re.S):
        lines = (shlex.join(shlex.split(line, comments=True)) for line in block.replace("\\\n", "").splitlines())
        yield from (line for line in lines if not LEFT_OUT.search(line))


def tiny_settings(corpus):
    return training_arguments(corpus, "", **{"train.steps": 2, "train.validate_every": 0})[2:]


def write_inputs(corpus):
    """Every file that a command names."""
    rows = [row | {"publisher": ("cnn", "dailymail")[n % 2]} for n, row in enumerate(generate_rows(4, seed=5))]
    rows[0]["document"] += " Some like it. Some pass by. Some paint on. Some stay here."
    shutil.copytree(corpus, "FOLDER")
    shutil.copytree(ROOT / "examples", "folder")
    for name in ("examples", "configs"):
        Path(name).symlink_to(ROOT / name)
    for name in ("FOLDER/test", "test", "xsum"):
        write_rows(Path(f"{name}.jsonl"), rows)
    for name in ("a", "b", "theirs"):
        write_rows(Path(f"{name}.jsonl"), [{"summary": f"Officials closed {name}."}] * 4)
    claim = {"text": "The wall held.", "support_groups": [[{"start": 11, "text": "The wall held."}]]}
    labelled = {"document": "Rain fell. The wall held."}
    labelled["summary_sentences"] = [claim | {"supported_votes": [vote]} for vote in (0, 1)]
    for name in ("far", "qags_cnndm", "qags_xsum"):
        write_rows(Path(f"{name}.jsonl"), [labelled])
    write_rows(Path("titles.jsonl"), [{"id": row["id"], "title": "Closed"} for row in rows])
    Path("report.pdf").write_bytes(build_pdf(draw_helvetica(["Rain fell."])))
    Path("letter.docx").write_bytes(word_file(paragraph(run("Rain fell."))))
    texts = {"notes.md": ARTICLE, "saved_page.html": f"<html><p>{ARTICLE}</p></html>", "mine.txt": "Closed.\n" * 4}
    for name, text in (texts | {"articles.csv": "id,body\n1,Rain fell.\n"}).items():
        Path(name).write_text(text, encoding="utf-8")


def fill_sheets():
    def answers(row):
        ranks = {name: "AB"["worst" in name] for name in row if re.search("best|worst", name)}
        return ranks | {name: answer for name, answer in ANSWERS.items() if name in row}

    for pattern in ("questions.csv", "*/sheets/*.csv", "*/marks-*.csv"):
        for path in Path().glob(pattern):
            fill(path, answers)


def shrunk(module, words, corpus):
    """A command's arguments, for a tiny model on little data."""
    paper = module.removesuffix("_jax.train")
    if paper in METHODS:
        variants = words[0].replace("VARIANT", "sentence").partition(":")[2]
        load_config(METHODS[paper][1], CONFIG, list(filter(None, variants.split(","))), {})
        return [f"{words[0].partition(':')[0]}:tiny", *words[1:], *tiny_settings(corpus)]
    if module.endswith(("train_selector", "esca_table3")):
        return [*words, *selector_arguments(corpus, "", steps=2)[2:]]
    more = {"experiments.esca_table4": ["--judge=words", "--rows=2"], "experiments.precisions": ["--rows=2"]}
    more |= {"experiments.ease_figure3": ["--budgets", "0.3"], "experiments.ease_table3": ["--rows=2"]}
    workdir = "WORKDIR" if "ease" in module else "workdirs/first"
    return [
        *(word.replace("WORKDIR", workdir).replace("validation.jsonl.gz", "validation.jsonl") for word in words),
        *more.get(module, []),
    ]


@pytest.mark.slow
def test_the_docs_commands_run(corpus, selector_workdir, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(loading, "DEFAULT_SELECTOR", selector_workdir)
    monkeypatch.setattr(esca_table3, "SEEDS", 2)
    monkeypatch.setattr(Server, "serve_forever", lambda _: None)
    monkeypatch.setattr("webbrowser.open", print)
    write_inputs(corpus)
    corpus = tmp_path / "FOLDER"  # It also has a test split.
    lines = [line for page in PAGES for line in commands(page)]
    assert len(lines) > 35
    for line in sorted(lines, key=lambda line: not re.match(r"python -m \w+_jax\.train", line)):
        words = shlex.split(re.sub(r"^(python3 run\.py|evisum)|(?<='\|' )evisum", "python -m evisum.cli", line))
        if words[0] == "cat":
            monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.FileIO(words[1]))))
            words = words[3:]
        if words[0].startswith("launch/"):
            status = subprocess.call(
                [ROOT / words[0], *words[1 : (end := words.index("--"))], "--dry-run", *words[end:]]
            )
        elif "--memory=" in line:  # It chooses JAX's devices.
            status = subprocess.call([sys.executable, *words[1:3], *shrunk(words[2], words[3:], corpus)])
        else:
            status = importlib.import_module(words[2]).main(shrunk(words[2], words[3:], corpus))
        assert status == 0, line
        fill_sheets()


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_the_notebooks_run(path, corpus, selector_workdir, tmp_path):
    for name in ("evisum_core", "configs", "examples"):
        (tmp_path / name).symlink_to(ROOT / name)
    (folder := tmp_path / "notebooks").mkdir()
    notebook = nbformat.read(path, 4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    (parameters,) = (cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", []))
    tiny = {"MODEL": str(selector_workdir), "DATA": str(corpus), "VARIANTS": "tiny", "SETTINGS": tiny_settings(corpus)}
    parameters.source += f"\nglobals().update({tiny!r})"
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": folder}}).execute()
    shown = [output.data for cell in notebook.cells for output in cell.get("outputs", []) if "data" in output]
    assert any("application/vnd.jupyter.widget-view+json" in data for data in shown)
    if path.stem == "summarize":
        assert {"text/plain": "True"} in shown and (folder / "summary.html").exists()
    else:
        assert sum("image/png" in data for data in shown) == 2


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        assert (target := page.parent / file if file else page).exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


def test_each_equations_function_exists():
    text = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    names = re.findall(r"`((?:e\w+_jax|evisum_core)\.[\w.]+)`", text)
    assert len(names) > 15 and all(callable(pkgutil.resolve_name(name)) for name in names)
