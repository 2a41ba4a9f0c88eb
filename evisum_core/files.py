"""The cache folder, locks, and writing that leaves nothing half done."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock
import platformdirs

from evisum_core.errors import InputError
from evisum_core.temporary import create_temporary_directory


def cache_dir() -> Path:
    """Where compiled programs, prepared data and frozen features are kept. All of it can be made again."""
    return Path(os.environ.get("EVISUM_CACHE") or platformdirs.user_cache_dir("evisum"))


@contextmanager
def building(folder: Path) -> Iterator[Path]:
    """An empty folder to fill, which becomes `folder` only once it is whole."""
    with create_temporary_directory(folder.parent) as temporary_directory:
        partial = temporary_directory / "partial"
        partial.mkdir()
        yield partial
        try:
            partial.rename(folder)
        except OSError:
            if not folder.exists():  # Or another process was quicker.
                raise


@contextmanager
def locked(path: Path, refusal: InputError) -> Iterator[None]:
    """Among processes that share a disk. It ends with its process."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(path).acquire(blocking=False)
    except filelock.Timeout as error:
        raise refusal from error
    with lock:
        yield


def digest(identity: object) -> str:
    """A name for whatever JSON can hold."""
    return hashlib.sha256(json.dumps(identity).encode()).hexdigest()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write, which becomes `path` only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.{os.getpid()}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def replace_file(path: Path, content: str | bytes | memoryview, durable: bool = False) -> None:
    """A `durable` file is whole after a power cut too."""
    with replacing(path) as partial, partial.open("wb") as file:
        file.write(content.encode(errors="backslashreplace") if isinstance(content, str) else content)
        if durable:
            file.flush()
            os.fsync(file.fileno())
