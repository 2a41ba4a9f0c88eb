"""Checks an accelerator before a long job. It needs no download, data or TensorFlow."""

import math
import re
import shutil
import tempfile
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import optax
from ml_collections import ConfigDict

from benchmarks.synthetic import generate_rows
from evisum.loading import PAPERS
from evisum.summarizer import Summarizer
from evisum_core.data.batches import stack
from evisum_core.data.cache import Prepared
from evisum_core.data.examples import Examples, annotate, write_examples
from evisum_core.errors import InputError
from evisum_core.method import MethodOf
from evisum_core.nn.weights import Weights
from evisum_core.pipeline import Pipeline, Selected
from evisum_core.rouge import mean_rouge
from evisum_core.runtime import data_mesh, on_cpu, use_compilation_cache
from evisum_core.selection import Chosen
from evisum_core.tables import markdown_lines
from evisum_core.tokenizer import Tokenizer
from evisum_core.training.backbones import Backbones, initial_weights
from evisum_core.training.checkpoints import checkpoint_path
from evisum_core.training.config import load_config
from evisum_core.training.presets import Presets, Settings
from evisum_core.training.run import train
from evisum_core.training.sharding import Placement
from evisum_core.training.step import Update
from evisum_core.training.workdir import logged_rows
from evisum_core.windows import Layout

_STEPS, _RESUME_STEP = 150, 140
_SETTINGS: Settings = {
    "data.max_source_tokens": 128,
    "data.max_target_tokens": 24,
    "model.random.heads": 1,  # Its size is then 64, as in BART and BERT.
    "train.precision": "bfloat16",
    "train.steps": _STEPS,
    "train.checkpoint_every": _RESUME_STEP,
    "train.log_every": 1,
    "train.validate_every": 0,
    "decode.min_length": 4,
    "decode.max_length": 24,
}
_PAPER_SETTINGS: dict[str, Settings] = {
    "esca": {"model.heads": 1, "model.sentence_dropout": 0.1},
    "ease": {"model.prior": 0.9, "model.beta": 0.0},  # Without the KL, the extractor's gradient passes the gates.
}
# At least four times the rounding error that a CPU shows.
_ERROR_LIMITS = {"scores": 0.01, "log-probabilities": 0.002, "loss": 0.002, "gradient": 0.05}
_PERTURBATION = 0.05  # Some weights start at 0, which would hide the gradients behind them.


class Measurement(NamedTuple):
    name: str
    value: float
    limit: float  # The largest value that passes.

    @property
    def passed(self) -> bool:
        return self.value <= self.limit


def run_checks(allow_cpu: bool) -> int:
    """Prints a table of measurements, and returns 1 if any exceeds its limit."""
    if on_cpu() and not allow_cpu:
        raise InputError("JAX finds no accelerator. Install the cuda or tpu extra, or pass --allow-cpu")
    use_compilation_cache()
    print(f"JAX {jax.__version__} on {jax.device_count()} × {jax.devices()[0].device_kind}", flush=True)
    start, rows = time.perf_counter(), []
    for presets, method_of in PAPERS:
        with tempfile.TemporaryDirectory() as directory:
            for measurement in check_model(presets, method_of, Path(directory)):
                name, value, limit = measurement
                row = {"Model": presets.name.upper(), "Check": name, "Value": f"{value:.2g}", "Limit": f"{limit:g}"}
                rows.append(row | {"Result": "passed" if measurement.passed else "FAILED"})
    failure_count = sum(row["Result"] != "passed" for row in rows)
    print(*markdown_lines(rows), sep="\n")
    print(f"{failure_count} of {len(rows)} checks failed, in {time.perf_counter() - start:.0f} seconds")
    return int(failure_count > 0)


def check_model(presets: Presets, method_of: MethodOf, directory: Path) -> Iterator[Measurement]:
    settings = {**_SETTINGS, **_PAPER_SETTINGS[presets.name], "train.batch_size": math.lcm(8, jax.device_count())}
    configs = [
        load_config(presets, Path("configs/cnndm.py"), ["tiny"], settings | {"train.precision": precision})
        for precision in ("bfloat16", "float32")
    ]
    data, workdir = prepare_examples(configs[0], directory), directory / "workdir"
    yield from compare_precisions(method_of, configs, data)

    def get_prepared(config: ConfigDict, tokenizer: Tokenizer | int, window: Layout) -> Prepared:
        return data

    run_training = partial(train, presets, method_of, configs[0], str(workdir), get_prepared)
    run_training()
    losses = np.array([row["loss"] for row in logged_rows(workdir)])
    yield Measurement("Last loss / first loss, training in bfloat16", losses[-10:].mean() / losses[0], 0.5)

    shutil.rmtree(checkpoint_path(workdir, _STEPS))
    run_training()
    resumed_losses = [row["loss"] for row in logged_rows(workdir)]
    error = compute_relative_error(resumed_losses[_RESUME_STEP:], losses[_RESUME_STEP:])
    yield Measurement("Relative error of the losses after resuming", error, 0.01)

    rows = list(generate_rows(8, seed=1))
    results = Summarizer.load(workdir, "bfloat16")([row["document"] for row in rows])
    scores = mean_rouge([result.summary for result in results], [row["summary"] for row in rows])
    yield Measurement("100 − ROUGE-1 of the beam search in bfloat16", 100 - scores["rouge1"], 50)


def prepare_examples(config: ConfigDict, directory: Path) -> Prepared:
    """Tokenizes and labels the synthetic corpus in this process, in place of the seqio task."""
    rows = list(generate_rows(config.data.train_rows, seed=0))
    tokenizer = Tokenizer.learned([row["document"] for row in rows], config.model.random.vocabulary)
    write_examples(
        (annotate(r["document"], r["summary"], tokenizer, config.data.oracle, None) for r in rows), directory
    )
    return Prepared("synthetic", tokenizer, dict.fromkeys(("train", "validation"), Examples(directory)))


def compare_precisions(method_of: MethodOf, configs: Sequence[ConfigDict], data: Prepared) -> Iterator[Measurement]:
    """Compares the model of `configs[0]` with that of `configs[1]`, on the same weights and examples."""
    pipelines = [Backbones(method_of(config), config).pipeline(data.tokenizer) for config in configs]
    rng = np.random.default_rng(0)
    weights = {
        name: np.asarray(value) + _PERTURBATION * rng.standard_normal(value.shape, np.float32)
        for name, value in initial_weights(pipelines[1], configs[1]).items()
    }
    actual, expected = (
        compute_outputs(p, c, weights, data.splits["train"]) for p, c in zip(pipelines, configs, strict=True)
    )
    for name in expected:
        limit = next(limit for word, limit in _ERROR_LIMITS.items() if word in name)
        yield Measurement(
            f"Relative bfloat16 error of {name}", compute_relative_error(actual[name], expected[name]), limit
        )


def compute_outputs(pipeline: Pipeline[Any], config: ConfigDict, weights: Weights, data: Examples) -> dict[str, Any]:
    """Returns a training step's loss and gradients by optimizer group, and the outputs of inference."""
    examples, placement = [data[index] for index in range(config.train.batch_size)], Placement(data_mesh())
    update = Update(pipeline.loss, optax.identity(), config.train, placement)
    gradients, means = update.gradients(placement.from_lead(weights), {}, stack(list(map(pipeline.row, examples))), 1)
    documents = [example.sentence_tokens for example in examples]
    scores = [pipeline.score(weights, document).sentences.score for document in documents]
    choices = [Selected(d, Chosen(range(len(d))), s) for d, s in zip(documents, scores, strict=True)]
    outputs = {
        "the sentence scores": scores,
        "the decoder's log-probabilities": pipeline.log_probabilities(weights, choices, [e.summary for e in examples]),
        "the loss": means["loss"],
    }
    for name, group in config.optimizer.items():
        outputs[f"the {name}'s gradient"] = [x for key, x in gradients.items() if re.match(group.weights, key)]
    return outputs


def compute_relative_error(actual: Any, expected: Any) -> float:
    """Returns ‖actual − expected‖ / ‖expected‖ over all arrays of two trees. NaN fails every limit."""
    actual, expected = (np.concatenate([np.ravel(x) for x in jax.tree.leaves(tree)]) for tree in (actual, expected))
    return float(np.linalg.norm(actual - expected) / np.linalg.norm(expected))
