"""Keeps what a model has made of recent documents, so that changing a control does not encode them again."""

import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import safetensors.numpy

from evisum_core.cache_entries import get_cache_directory, read_file_entry, write_file_entry
from evisum_core.files import digest
from evisum_core.source_digest import get_library_version

Encoding = Sequence[np.ndarray]
Encode = Callable[[Sequence[str]], Encoding]
Encodings = Callable[[Sequence[str], Encode], Encoding]  # A document's encoding, made only if it is not at hand.

_BYTES, _FILES = 2**28, 8
_ENCODER_LIBRARIES = "jax", "tokenizers"  # A model's identity covers its source code, but no library.


class InMemory:
    """The latest document's, and those before it that fit in `limit` bytes."""

    def __init__(self, limit: int = _BYTES) -> None:
        self._room = limit
        self._held: dict[str, Encoding] = {}
        self._turn = threading.Lock()  # Each device has a thread.

    def __call__(self, sentences: Sequence[str], encode: Encode) -> Encoding:
        key = digest(sentences)
        if (encoding := self._held.get(key)) is None:
            encoding = encode(sentences)
        with self._turn:
            self._room += _size(self._held.pop(key, ())) - _size(encoding)
            while self._room < 0 and self._held:
                self._room += _size(self._held.pop(next(iter(self._held))))
            self._held[key] = encoding
        return encoding


class OnDisk:
    """Those of the last few documents, for later commands. Only their owner can read them, and they hold no text."""

    def __init__(self, model_identity: str) -> None:
        self._identity = [model_identity, *map(get_library_version, _ENCODER_LIBRARIES)]
        self._folder = get_cache_directory("encodings")

    def __call__(self, sentences: Sequence[str], encode: Encode) -> Encoding:
        path = self._folder / digest([self._identity, sentences])
        if (content := read_file_entry(path)) is not None:
            with suppress(OSError):
                os.utime(path)
            stored = safetensors.numpy.load(content)
            return [stored[str(index)] for index in range(len(stored))]
        encoding = encode(sentences)
        with suppress(OSError):  # A summary does not need a cache that can be written.
            self._store(path, encoding)
        return encoding

    def _store(self, path: Path, encoding: Encoding) -> None:
        arrays = {str(index): np.ascontiguousarray(array) for index, array in enumerate(encoding)}
        write_file_entry(path, safetensors.numpy.save(arrays))
        for old in sorted(self._folder.iterdir(), key=lambda file: file.stat().st_mtime_ns)[:-_FILES]:
            old.unlink()


def _size(encoding: Encoding) -> int:
    return sum(array.nbytes for array in encoding)
