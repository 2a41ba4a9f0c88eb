"""Temporary directories that do not outlive their process, even after SIGKILL."""

import shutil
import subprocess
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

_PREFIX, _CONTENT, _LOCK = ".evisum-temporary-", "content", "lock"
# Standard input ends when the owner dies. The retries are for a worker that is still writing.
_CLEANUP_SCRIPT = """
import os, shutil, sys, time
sys.stdin.read()
for _ in range(50):
    shutil.rmtree(sys.argv[1], ignore_errors=True)
    if not os.path.exists(sys.argv[1]):
        break
    time.sleep(0.1)
"""


@contextmanager
def create_temporary_directory(parent: Path) -> Iterator[Path]:
    """Yields an empty directory under `parent` that no other user can access, and deletes it on exit.

    If this process is killed, a cleanup process deletes it. If both are, the next call with the same `parent` does.
    """
    parent.mkdir(parents=True, exist_ok=True)
    _delete_abandoned_directories(parent)
    root = parent.absolute() / f"{_PREFIX}{uuid.uuid4().hex}"
    with subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", _CLEANUP_SCRIPT, root],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # A signal to the owner's process group does not reach it.
    ) as cleanup_process:
        try:
            root.mkdir(0o700)
            with filelock.FileLock(root / _LOCK):
                (root / _CONTENT).mkdir()
                yield root / _CONTENT
        finally:
            shutil.rmtree(root, ignore_errors=True)
            cleanup_process.kill()


def _delete_abandoned_directories(parent: Path) -> None:
    """An owner acquires its lock before it creates `_CONTENT`, so a free lock means that the owner has exited."""
    for content in list(parent.glob(f"{_PREFIX}*/{_CONTENT}")):
        with suppress(OSError):  # Includes `filelock.Timeout`.
            filelock.FileLock(content.with_name(_LOCK)).acquire(blocking=False).lock.release()
            shutil.rmtree(content.parent, ignore_errors=True)
