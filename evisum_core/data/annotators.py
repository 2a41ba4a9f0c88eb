"""Processes that split, tokenize and label documents side by side."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial

from evisum_core.data.corpus import Recipe
from evisum_core.data.examples import Fields, annotate
from evisum_core.tokenizer import Tokenizer

Annotate = Callable[[str, str], Fields]  # (document, summary)

PROCESSES = min(os.cpu_count() or 1, 8)  # One process feeds them all.
_annotate: Annotate  # In each of the processes.


@contextmanager
def annotators(tokenizer: Tokenizer, recipe: Recipe) -> Iterator[Annotate]:
    """A function that waits for one of the processes, so it is to be called from several threads."""
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(PROCESSES, context, _start, (tokenizer.definition, recipe)) as pool:
        yield lambda *row: pool.submit(_annotated, *row).result()


def _start(definition: str, recipe: Recipe) -> None:
    global _annotate
    _annotate = partial(annotate, tokenizer=Tokenizer(definition), oracle=recipe.oracle, window=recipe.oracle_window)
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _annotated(document: str, summary: str) -> Fields:
    return _annotate(document, summary)
