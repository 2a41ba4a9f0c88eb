"""The frozen encoder's output for each window, computed once and kept in the cache."""

import io
from pathlib import Path

import numpy as np

from evisum.abstractor import Abstractor
from evisum.features import summed_states
from evisum.loading import load_model, workdir_of
from evisum.selector_model import SelectorModel
from evisum.summarizer import Summarizer
from evisum_core import hub
from evisum_core.cache_entries import get_cache_directory, read_file_entry, write_file_entry
from evisum_core.files import digest
from evisum_core.runtime import use_compilation_cache
from evisum_core.source_digest import compute_source_digest
from evisum_core.windows import Window

_SOURCE_DIGEST = compute_source_digest(summed_states.__module__)


def stored_states(abstractor: Abstractor, window: Window) -> np.ndarray:
    """Returns `summed_states`, cached by checkpoint, tokens and source code. An interrupted run loses one window."""
    key = digest([_SOURCE_DIGEST, hub.identity(abstractor.checkpoint), window.sentences])
    path = get_cache_directory("features") / key[:2] / key
    if (content := read_file_entry(path)) is None:
        np.save(buffer := io.BytesIO(), summed_states(abstractor, window).astype(np.float16))
        write_file_entry(path, content := buffer.getvalue())
    return np.asarray(np.load(io.BytesIO(content)), np.float32)


def storing_summarizer(workdir: Path | None) -> Summarizer:
    """As `Summarizer.load`, but a selector encodes each document once, however often it is summarized."""
    use_compilation_cache()
    model = load_model(workdir_of(workdir), "float32")
    if isinstance(model, SelectorModel):
        model.read_window = stored_states
    return Summarizer(model)
