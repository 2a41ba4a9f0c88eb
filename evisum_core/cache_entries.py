"""Cache entries that are private to their user, and whose checksums are verified on every read.

An entry is either a file that ends with its checksum, or a directory with a file that lists its files' checksums.
A truncated or corrupt entry is a cache miss.
"""

import hashlib
import json
import struct
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock
import xxhash

from evisum_core.files import cache_dir, replacing
from evisum_core.temporary import create_temporary_directory

Checksums = dict[str, str]  # By each file's relative path.

_CHECKSUMS_FILENAME = ".evisum-checksums"
_DIGEST_BYTES = 16
# The header of a skippable Zstandard frame, so that JAX alone can still read a compilation entry with this trailer.
_TRAILER_HEADER = struct.pack("<II", 0x184D2A50, _DIGEST_BYTES)
_TRAILER_BYTES = len(_TRAILER_HEADER) + _DIGEST_BYTES


def get_cache_directory(name: str) -> Path:
    """Returns the cache's subdirectory `name`, with mode 700. A cache that is not writable is left unchanged."""
    directory = cache_dir() / name
    with suppress(OSError):
        directory.mkdir(0o700, parents=True, exist_ok=True)
        directory.chmod(0o700)
    return directory


def compute_trailer(content: bytes | memoryview) -> bytes:
    """Returns the checksum that follows `content` in a file entry."""
    return _TRAILER_HEADER + xxhash.xxh3_128_digest(content)


def strip_trailer(entry: bytes) -> bytes | None:
    """Returns the content of a file entry, or None if it does not match its checksum."""
    content = entry[:-_TRAILER_BYTES]
    return content if entry[-_TRAILER_BYTES:] == compute_trailer(content) else None


def write_file_entry(path: Path, content: bytes | memoryview) -> None:
    """Atomically writes `content` and its checksum to `path`, with mode 600."""
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    with replacing(path) as partial:
        partial.touch(0o600)
        with partial.open("wb") as file:
            file.writelines([content, compute_trailer(content)])


def read_file_entry(path: Path) -> bytes | None:
    """Returns the content of the entry at `path`, or None if it is missing or corrupt."""
    with suppress(OSError):
        return strip_trailer(path.read_bytes())
    return None


def read_file_entry_into(path: Path, buffer: memoryview) -> bool:
    """Reads the entry at `path` without a copy. Returns whether it is valid and has the size of `buffer`."""
    with suppress(OSError), path.open("rb") as file:
        return file.readinto(buffer) == buffer.nbytes and file.read(_TRAILER_BYTES + 1) == compute_trailer(buffer)
    return False


def ensure_directory_entry(directory: Path, build: Callable[[Path], object]) -> Path:
    """Returns `directory`. If it is missing or corrupt, `build` first fills an empty directory that replaces it."""
    if not verify_directory_entry(directory):
        with create_directory_entry(directory) as partial:
            build(partial)
    return directory


def read_checksums(directory: Path) -> Checksums | None:
    """Returns the checksums that are stored in `directory`, or None if they are missing or corrupt."""
    content = read_file_entry(directory / _CHECKSUMS_FILENAME)
    return None if content is None else dict(json.loads(content))


def verify_directory_entry(directory: Path, expected: Checksums | None = None) -> bool:
    """Returns whether the files match their stored checksums, and these equal `expected` if it is provided."""
    checksums = read_checksums(directory)
    if checksums is None or expected not in (None, checksums):
        return False
    with suppress(OSError):
        return all(_compute_checksum(directory / name) == checksum for name, checksum in checksums.items())
    return False


@contextmanager
def create_directory_entry(directory: Path, expected: Checksums | None = None) -> Iterator[Path]:
    """Yields an empty directory to fill, which then replaces `directory` unless another process has made that valid.

    Args:
        directory: The path of the entry.
        expected: The checksums of the original, if the entry is a copy.
    """
    if directory.exists():
        print(f"The cache entry {directory} failed checksum verification; rebuilding it", file=sys.stderr)
    directory.parent.mkdir(0o700, parents=True, exist_ok=True)
    with create_temporary_directory(directory.parent) as temporary_directory:
        (partial := temporary_directory / "partial").mkdir(0o700)
        yield partial
        checksums = _finalize_directory(partial)
        if expected not in (None, checksums):
            raise OSError(f"the copy of the cache entry {directory} does not match the checksums of its original")
        with filelock.FileLock(cache_dir() / "rename.lock", mode=0o600):
            if not verify_directory_entry(directory, expected):
                with suppress(FileNotFoundError):
                    directory.rename(temporary_directory / "corrupt")
                partial.rename(directory)


def _finalize_directory(directory: Path) -> Checksums:
    """Makes the contents of `directory` private, and stores and returns their checksums."""
    (directory / _CHECKSUMS_FILENAME).unlink(missing_ok=True)  # A bucket may hold an upload of another entry.
    paths = sorted(directory.rglob("*"))
    for path in paths:
        path.chmod(0o700 if path.is_dir() else 0o600)
    checksums = {path.relative_to(directory).as_posix(): _compute_checksum(path) for path in paths if path.is_file()}
    write_file_entry(directory / _CHECKSUMS_FILENAME, json.dumps(checksums).encode())
    return checksums


def _compute_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()  # type: ignore[arg-type]
