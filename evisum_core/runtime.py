"""The compilation cache, the device mesh, and the settings that depend on the device."""

import ctypes
import platform
from collections import defaultdict
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

import jax
import numpy as np
from jax.experimental.mesh_utils import create_device_mesh
from jax.typing import DTypeLike

from evisum_core import hosts
from evisum_core.cache_entries import get_cache_directory
from evisum_core.compilation_cache import enable_checksums
from evisum_core.errors import InputError
from evisum_core.precisions import PRECISIONS

_BYTES_PER_DOCUMENT = 2**29  # Twice what BART-large needs for a full window in float32.
_OLD_GPUS = "5.", "6.", "7."  # NVIDIA's compute capabilities without bfloat16
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_MALLOC_OPTIONS = {-8: 1, -4: 0, -1: -1}  # M_ARENA_MAX, M_MMAP_MAX and M_TRIM_THRESHOLD: one heap, which never shrinks


def use_compilation_cache() -> None:
    """Keeps compiled programs between runs, with checksums, in the cache or in the directory that JAX already has."""
    enable_checksums()
    if jax.config.jax_compilation_cache_dir is None:  # type: ignore[attr-defined]
        jax.config.update("jax_compilation_cache_dir", str(get_cache_directory("compiled")))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)


def keep_freed_memory() -> None:
    """For a process of our own, before JAX starts its threads. With an accelerator's plugin it does nothing.

    glibc hands each step's gigabytes back to the kernel, and getting them again takes up to a third of a CPU's step.
    """
    if _GLIBC and not any(map(find_spec, ("jax_plugins", "libtpu"))):
        for option, value in _MALLOC_OPTIONS.items():
            _GLIBC.mallopt(option, value)


def release_freed_memory() -> None:
    """glibc would keep what the compiler and each thread have freed, which grows to gigabytes over many batches."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def supports_cudnn(dtype: DTypeLike) -> bool:
    """cuDNN's attention needs 16-bit inputs, and an NVIDIA GPU from Ampere on."""
    kind = jax.local_devices()[0].device_kind
    return dtype == jax.numpy.bfloat16 and kind.startswith("NVIDIA") and _device_precision() == "bfloat16"


def frugal_options() -> dict[str, str]:
    """For `jax.jit`. The CPU's usual schedule keeps twice the memory in use, for work that it cannot overlap."""
    return {"xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED"} if on_cpu() else {}


def decoding_batch_size() -> int:
    """Documents in one search. Beyond 16, a CPU gains little; an accelerator takes what its memory allows."""
    if on_cpu():
        return 16
    room = (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", 0) // _BYTES_PER_DOCUMENT
    return max((size for size in (16, 32, 64) if size <= room), default=8)


def chosen_precision(precision: str | None, trained: bool = False) -> str:
    """By default, the device's fastest. What that costs a `trained` model is unknown, so it gets float32."""
    if precision is None:
        return "float32" if trained else _device_precision()
    if precision not in PRECISIONS:
        raise InputError(f"the precision must be one of {', '.join(PRECISIONS)}, not {precision!r}")
    return precision


def _device_precision() -> str:
    if on_cpu():
        return "int8"
    capability = str(getattr(jax.local_devices()[0], "compute_capability", ""))
    return "float32" if capability.startswith(_OLD_GPUS) else "bfloat16"


def data_mesh() -> jax.sharding.Mesh:
    """All devices on one axis, `data`, over which batches are split."""
    if jax.process_count() != hosts.count():
        raise InputError(
            f"this is one of {jax.process_count()} hosts: start them all with {hosts.EXPECTED_DEVICES} set"
        )
    return jax.sharding.Mesh(order_devices(jax.devices()), ("data",), axis_types=(jax.sharding.AxisType.Auto,))


def order_devices(devices: Sequence[Any]) -> np.ndarray:
    """Orders `devices` slice by slice, each along its own interconnect.

    Each node of a GPU cluster is a slice, and `jax.make_mesh` rejects more than one.
    """
    slices = defaultdict(list)
    for device in devices:
        slices[getattr(device, "slice_index", 0)].append(device)
    groups = (group for _, group in sorted(slices.items()))
    return np.concatenate([create_device_mesh([len(g)], g, allow_split_physical_axes=True) for g in groups])
