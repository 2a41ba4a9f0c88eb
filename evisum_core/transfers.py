"""Large things from the lead to the other processes, over the devices' links. So hosts need no shared disk."""

from contextlib import nullcontext
from pathlib import Path
from typing import BinaryIO

import numpy as np
from jax.experimental.multihost_utils import broadcast_one_to_all

from evisum_core import hosts
from evisum_core.cache_entries import create_directory_entry, read_checksums, verify_directory_entry

_PIECE_BYTES = 2**23


def lead_array(array: np.ndarray) -> np.ndarray:
    """The lead's, to the bit. The others pass any array of its shape and dtype."""
    if hosts.count() == 1:
        return array
    words = broadcast_one_to_all(np.ascontiguousarray(array).reshape(-1).view(np.uint32))
    return np.asarray(words).view(array.dtype).reshape(array.shape)


def broadcast_directory_entry(directory: Path) -> None:
    """Copies the lead's verified cache entry to each process whose `directory` is missing, corrupt or different."""
    checksums = hosts.on_lead(lambda: read_checksums(directory))
    is_valid = hosts.is_lead() or verify_directory_entry(directory, checksums)
    if hosts.agreed(is_valid, all):
        return
    sizes = hosts.on_lead(lambda: {name: (directory / name).stat().st_size for name in checksums or {}})
    with nullcontext() if is_valid else create_directory_entry(directory, checksums) as output_directory:
        for name, size in sizes.items():
            if output_directory:
                (output_directory / name).parent.mkdir(parents=True, exist_ok=True)
            with (
                (directory / name).open("rb") if hosts.is_lead() else nullcontext() as source,
                (output_directory / name).open("wb") if output_directory else nullcontext() as destination,
            ):
                _broadcast_file(source, destination, size)


def _broadcast_file(source: BinaryIO | None, destination: BinaryIO | None, size: int) -> None:
    """Every process takes part. Only the lead has a `source`, and only those that need a copy have a `destination`."""
    for start in range(0, size, _PIECE_BYTES):
        content = source.read(_PIECE_BYTES) if source else b""
        chunk = lead_array(np.frombuffer(content.ljust(_PIECE_BYTES, b"\0"), np.uint8))
        if destination:
            destination.write(chunk[: size - start].data)
