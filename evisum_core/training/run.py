"""Trains a paper's model from a config."""

import importlib.util
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import jax
from ml_collections import ConfigDict

from evisum_core import hosts
from evisum_core.buckets import is_url
from evisum_core.data.batches import source_lengths, trimmed
from evisum_core.data.cache import Prepared, prepared
from evisum_core.data.corpus import Corpus, Recipe
from evisum_core.errors import InputError, run_command
from evisum_core.method import MethodOf
from evisum_core.runtime import keep_freed_memory, use_compilation_cache
from evisum_core.tokenizer import Tokenizer
from evisum_core.training.backbones import Backbones, initial_weights
from evisum_core.training.claim import claimed
from evisum_core.training.config import parse_command_line
from evisum_core.training.loop import Job, fit
from evisum_core.training.memory import report_memory, simulate_devices
from evisum_core.training.optimizers import trained_part
from evisum_core.training.presets import Presets
from evisum_core.training.step import Padding, microbatch_count
from evisum_core.training.validation import validation_function
from evisum_core.training.workdir import Manifest, local_workdir, read_manifest
from evisum_core.windows import Layout


def paper_command(presets: Presets, method_of: MethodOf, argv: Sequence[str] | None) -> int:
    return training_command(presets, partial(train, presets, method_of), argv, partial(report_memory, method_of))


def training_command(
    presets: Presets,
    run: Callable[[ConfigDict, str], Any],
    argv: Sequence[str] | None,
    report: Callable[[ConfigDict], None] | None = None,
) -> int:
    """`run` takes the config and the workdir; `report` answers `--memory`."""

    def command() -> int:
        keep_freed_memory()
        config, workdir, devices = parse_command_line(presets, argv, has_memory=report is not None)
        if devices is None and not all(map(importlib.util.find_spec, ("tensorboardX", "rouge_score"))):
            raise InputError("training needs the training extra: pip install '.[train]'")
        if devices:
            simulate_devices(devices)
        with hosts.joined():
            if report and devices is not None:
                report(config)
            else:
                hosts.on_lead(partial(_require_inputs, config))
                use_compilation_cache()
                run(config, workdir)
        return 0

    return run_command(command)


def _require_inputs(config: ConfigDict) -> None:
    """What can be told ahead of any download."""
    microbatch_count(config.train.batch_size, config.train.microbatch_size, jax.device_count())
    Corpus.from_config(config.data).require_source()
    if config.train.warm_start and not is_url(config.train.warm_start):
        read_manifest(local_workdir(config.train.warm_start))


def prepare_data(config: ConfigDict, tokenizer: Tokenizer | int, window: Layout | None) -> Prepared:
    """`tokenizer` may be the size of a vocabulary to learn. The ROUGE-L oracle keeps to the first `window`."""
    recipe = Recipe(
        tokenizer=tokenizer.definition if isinstance(tokenizer, Tokenizer) else "",
        vocabulary_size=tokenizer if isinstance(tokenizer, int) else 0,
        oracle=config.data.oracle,
        oracle_window=window if config.data.oracle == "rouge_l" else None,
        passages=_passage_layout(config, window) if config.data.reconstruct else None,
        limits={"train": config.data.train_rows, "validation": config.data.validation_rows},
    )
    return prepared(Corpus.from_config(config.data), recipe)


def _passage_layout(config: ConfigDict, window: Layout | None) -> Layout:
    """A passage is both source and target, so it must fit either."""
    if window is None:
        raise InputError("data.reconstruct needs a model that writes")
    return replace(window, max_tokens=min(window.max_tokens, config.data.max_target_tokens))


def train(
    presets: Presets,
    method_of: MethodOf,
    config: ConfigDict,
    workdir: str,
    prepare: Callable[[ConfigDict, Tokenizer | int, Layout], Prepared] = prepare_data,
) -> None:
    backbones = Backbones(method_of(config), config)
    planned = backbones.pipeline()
    trained_part(config, planned.blueprint.shapes)  # A model that cannot be trained is refused ahead of the data.
    with claimed(workdir, presets, config) as claim:
        data = prepare(config, backbones.tokenizer or config.model.random.vocabulary, planned.layout)
        pipeline = planned if backbones.tokenizer else backbones.pipeline(data.tokenizer)
        examples = data.splits["train"]
        job = Job(
            shapes=pipeline.blueprint.shapes,
            initial_weights=partial(initial_weights, pipeline, config),
            loss=pipeline.loss,
            examples=len(examples),
            row=lambda index: pipeline.row(examples[index]),
            validate=validation_function(pipeline, list(data.splits["validation"])),
            padding=Padding(source_lengths, trimmed),
        )
        own = pipeline.extractor_tokenizer
        manifest = Manifest(presets.name, config, pipeline.architectures, data.digest, own is not None)
        claim.describe(manifest, data.tokenizer, own)
        fit(job, config, claim)
