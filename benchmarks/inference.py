"""Our summarizing."""

from collections.abc import Callable

import numpy as np

from evisum.abstractor import DECODING
from evisum.encodings import InMemory
from evisum.summarizer import Summarizer
from evisum_core.generation import Generator, Request
from evisum_core.nn.bart import Bart
from evisum_core.nn.inference import inference_weights
from evisum_core.nn.transformer import Architecture
from evisum_core.nn.weights import Blueprint
from evisum_core.runtime import use_compilation_cache
from evisum_core.search import SearchSettings


def summaries(
    texts: list[str], precision: str | None, budget: float | None, alone: bool
) -> Callable[[], list[tuple[str, str]]]:
    """Each summary with its evidence. No encoding is kept from one run for the next."""
    model = Summarizer.load(precision=precision).model

    def run() -> list[tuple[str, str]]:
        summarizer = Summarizer(model, encodings=InMemory(0))
        results = [summarizer(text, budget=budget) for text in texts] if alone else summarizer(texts, budget=budget)
        return [(result.summary, " ".join(result.evidence_texts)) for result in results]

    return run


def random_decoding(
    architecture: Architecture, source: int, target: int, documents: int, batch: int
) -> Callable[[], int]:
    use_compilation_cache()
    blueprint = Blueprint(lambda rngs: Bart(architecture, "bfloat16", rngs))
    weights = inference_weights(blueprint.initial_weights(0), "bfloat16")
    generator = Generator(blueprint, DECODING, SearchSettings(2, 2, 4, target, target, no_repeat_ngram=3))
    generator.batch_size = batch
    ids = np.random.default_rng(0).integers(4, architecture["vocab_size"], (documents, 1, source), np.int32)
    requests = [[Request((row, np.ones(row.shape, bool)), source, target)] for row in ids]
    return lambda: len(generator(weights, requests))
