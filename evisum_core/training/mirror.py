"""A workdir in a bucket: the run writes to a disk, and this keeps the bucket the same."""

import os
import shutil
import sys
import threading
import time
import uuid
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from evisum_core.buckets import Bucket
from evisum_core.cache_entries import get_cache_directory
from evisum_core.errors import InputError
from evisum_core.files import digest, locked
from evisum_core.training.workdir import CHECKPOINTS, LOCK, MANIFEST, OWN_FILES, SEAL, require_own_files, whole_files

RENEW_SECONDS = 10.0
_MISSED_RENEWALS, _RENEWALS_PER_UPLOAD = 5, 3


class _Lease:
    """The right to write. Its holder keeps changing a numbered file, and creating the next number takes it over."""

    def __init__(self, bucket: Bucket) -> None:
        self._bucket, held = bucket, self._files(bucket)
        if held:
            print(f"{bucket.url} is locked. Waiting to see whether its run is alive", file=sys.stderr)
        for _ in range(_MISSED_RENEWALS if held else 0):
            time.sleep(RENEW_SECONDS)
            if (now := self._files(bucket)) and now != held:
                raise another_run(bucket.url)
        self._number = max(held, default=0) + 1
        with bucket.failing("written"):
            try:
                self._write("create")
            except FileExistsError as error:
                raise another_run(bucket.url) from error
        self._remove(held)

    def renew(self) -> None:
        if max(self._files(self._bucket), default=0) != self._number:
            raise another_run(self._bucket.url)
        with self._bucket.failing("written"):
            self._write("overwrite")

    def release(self) -> None:
        self._remove([self._number])

    def _write(self, mode: str) -> None:
        self._bucket.files.pipe_file(self._bucket.path(f"{LOCK}/{self._number}"), uuid.uuid4().bytes, mode=mode)

    def _remove(self, numbers: Collection[int]) -> None:
        for number in numbers:
            with self._bucket.failing("written"), suppress(FileNotFoundError):
                self._bucket.files.rm_file(self._bucket.path(f"{LOCK}/{number}"))

    @staticmethod
    def _files(bucket: Bucket) -> dict[int, object]:
        return {int(n): found for name, found in bucket.listing(LOCK).items() if (n := Path(name).name).isdecimal()}


def another_run(place: object) -> InputError:
    return InputError(f"another run is writing {place}. Choose a new --workdir")


class _Mirror:
    def __init__(self, bucket: Bucket, lease: _Lease, folder: Path) -> None:
        self._bucket, self._lease, self._folder, self._turn = bucket, lease, folder, threading.Lock()
        present = {name for name in bucket.listing() if name.partition("/")[0] in OWN_FILES}
        require_own_files({name.partition("/")[0] for name in present}, bucket.url)
        bucket.download(whole := whole_files(present), folder)
        self._sent = dict.fromkeys(present) | {name: self._stamp(name) for name in whole}

    def publish(self) -> None:
        """A checkpoint's seal goes up last and is deleted first, and no older one is deleted before it is up."""
        with self._turn:
            self._lease.renew()
            found = {
                str(Path(top, name).relative_to(self._folder))
                for top, _, in_it in os.walk(self._folder)
                for name in in_it
            }
            names = [name for name in whole_files(found) if name.partition("/")[0] in OWN_FILES]
            with self._bucket.failing("written"):
                for name in sorted(names, key=lambda name: (name != MANIFEST, name.endswith(SEAL))):
                    self._send(name)
                for name in sorted(set(self._sent) - set(names), key=lambda name: not name.endswith(SEAL)):
                    with suppress(FileNotFoundError):
                        self._bucket.files.rm_file(self._bucket.path(name))
                    del self._sent[name]

    def _send(self, name: str) -> None:
        if (stamp := self._stamp(name)) == self._sent.get(name):
            return
        if name.startswith(CHECKPOINTS):
            self._bucket.files.put_file(str(self._folder / name), self._bucket.path(name))
        else:  # It may be growing.
            self._bucket.files.pipe_file(self._bucket.path(name), (self._folder / name).read_bytes())
        self._sent[name] = stamp

    def _stamp(self, name: str) -> tuple[int, int]:
        return (stat := (self._folder / name).stat()).st_size, stat.st_mtime_ns


@contextmanager
def mirrored(url: str) -> Iterator[tuple[Path, Callable[[], None]]]:
    """A copy of the workdir, and a function that publishes its changes."""
    bucket, folder = Bucket(url), get_cache_directory("workdirs") / digest(url.rstrip("/"))
    with locked(folder.with_suffix(".lock"), another_run(url)):
        lease = _Lease(bucket)
        try:
            with _repeating(lease.renew, RENEW_SECONDS):
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                mirror = _Mirror(bucket, lease, folder)
                with _repeating(mirror.publish, RENEW_SECONDS * _RENEWALS_PER_UPLOAD):
                    yield folder, mirror.publish
        finally:
            shutil.rmtree(folder, ignore_errors=True)
            lease.release()


@contextmanager
def _repeating(function: Callable[[], None], seconds: float) -> Iterator[None]:
    """A failure waits for the next turn. One that lasts stops the run at its next checkpoint."""
    ended = threading.Event()

    def repeat() -> None:
        while not ended.wait(seconds):
            with suppress(InputError, OSError):
                function()

    (thread := threading.Thread(target=repeat, daemon=True)).start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
