"""Adds checksums to JAX's compilation cache, which verifies no entry and never overwrites a corrupt one."""

from contextlib import suppress
from functools import cache
from typing import Any

from jax._src import compilation_cache

from evisum_core.cache_entries import compute_trailer, strip_trailer


class _VerifiedCache:
    """Wraps JAX's file cache, which keeps its size limit and its support for buckets."""

    def __init__(self, file_cache: Any) -> None:
        self._file_cache, self._path = file_cache, file_cache._path

    def get(self, key: str) -> bytes | None:
        """Returns the entry's content. A corrupt entry is deleted, so that JAX compiles and stores it again."""
        if (entry := self._file_cache.get(key)) is None:
            return None
        if (content := strip_trailer(entry)) is None:
            with suppress(OSError):
                (self._path / f"{key}-cache").unlink()
        return content

    def put(self, key: str, value: bytes) -> None:
        self._file_cache.put(key, value + compute_trailer(value))


@cache
def enable_checksums() -> None:
    """Wraps the compilation cache of this process, once. JAX has no public API for it."""
    get_file_cache = compilation_cache.get_file_cache

    def get_verified_cache(path: str) -> Any:
        result = get_file_cache(path)
        return result and (_VerifiedCache(result[0]), result[1])

    compilation_cache.get_file_cache = get_verified_cache
    compilation_cache.reset_cache()
