"""A job of several processes, on JAX's distributed runtime. Only the first, the lead, reads and writes users' files.

Every process must call these functions in the same order. They wait without a limit, which a device's collectives do
not, and a process that runs alone pays nothing for them.
"""

import io
import itertools
import os
import pickle
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from enum import StrEnum
from typing import Any

from evisum_core.errors import InputError, first_line

EXPECTED_DEVICES = "EVISUM_DEVICES"
_FAILED, _ENDED = "evisum/failed", "evisum/ended"
_POLL_MILLISECONDS, _JOIN_SECONDS, _LEAVE_SECONDS = 1000, 1800, 30
SILENT_SECONDS = 100  # After so long without a sign of one process, JAX aborts the others.
_DATA_TYPES = tuple, StrEnum, InputError
_NUMPY_NAMES = "_frombuffer", "_reconstruct", "dtype", "ndarray", "scalar"


class _Job:
    """Messages go through the key-value store of JAX's coordinator."""

    def __init__(self) -> None:
        import jax
        from jax._src.distributed import global_state

        self.index, self.count, self._rounds = jax.process_index(), jax.process_count(), itertools.count()
        self.store: Any = global_state.client

    def agreed(self, value: Any, combine: Callable[[list[Any]], Any]) -> Any:
        prefix = f"evisum/{(number := next(self._rounds))}"
        if self.index:
            self.post(f"{prefix}/{self.index}", value)
            return self.awaited(f"{prefix}/answer")
        values = [value, *(self.awaited(f"{prefix}/{index}") for index in range(1, self.count))]
        self.store.key_value_delete(f"evisum/{number - 1}")  # Everyone has read that round by now.
        self.post(f"{prefix}/answer", answer := combine(values))
        return answer

    def post(self, key: str, value: Any) -> None:
        self.store.key_value_set_bytes(key, pickle.dumps(value), allow_overwrite=True)

    def awaited(self, key: str) -> Any:
        while not (found := self._read(key, _POLL_MILLISECONDS)):
            if failure := self._read(_FAILED, 1):
                raise InputError(failure[0])
        return found[0]

    def _read(self, key: str, milliseconds: int) -> list[Any]:
        """Empty while there is none."""
        try:
            return [_DataReader(io.BytesIO(self.store.blocking_key_value_get_bytes(key, milliseconds))).load()]
        except RuntimeError as error:
            if not str(error).startswith("DEADLINE_EXCEEDED"):
                raise InputError(f"a process of this job is lost: {first_line(error)}") from error
            return []


class _DataReader(pickle.Unpickler):
    """Builds arrays, named tuples, enums and our errors, and runs nothing else, whoever wrote to the coordinator."""

    def find_class(self, module: str, name: str) -> Any:
        found = getattr(sys.modules.get(module), name, None)
        is_ours = module.startswith("evisum") and isinstance(found, type) and issubclass(found, _DATA_TYPES)
        if not (is_ours or (module.startswith("numpy") and name in _NUMPY_NAMES)):
            raise pickle.UnpicklingError(f"{module}.{name} is not plain data")
        return found


_job: _Job | None = None


@contextmanager
def joined() -> Iterator[None]:
    """Within it, this process is part of the job that its environment names, if any. One's failure ends them all."""
    global _job
    if not (os.environ.get(EXPECTED_DEVICES) or os.environ.get("JAX_COORDINATOR_ADDRESS")):
        yield
        return
    _connect()
    _job = job = _Job()
    try:
        yield
        if job.index:  # Whoever left now would give the lead only seconds to follow.
            job.awaited(_ENDED)
        else:
            job.post(_ENDED, None)
            job.post(_FAILED, "process 0 has ended")
    except BaseException as error:
        with suppress(RuntimeError):  # The first failure is the cause, and is not overwritten.
            job.store.key_value_set_bytes(_FAILED, pickle.dumps(f"process {job.index}: {str(error) or repr(error)}"))
        raise
    finally:
        _job = None


def _connect() -> None:
    import jax

    platform, _, devices = (expected := os.environ.get(EXPECTED_DEVICES, "")).partition(":")
    if expected and not devices.isdecimal():
        raise InputError(f"{EXPECTED_DEVICES} must be PLATFORM:COUNT, as in tpu:16, not {expected!r}")
    jax.config.update("jax_enable_preemption_service", False)  # It would take SIGTERM for itself.
    # On CPUs, programs whose source locations differ, by a line or by a host's paths, wait for each other forever.
    jax.config.update("jax_traceback_in_locations_limit", 0)
    try:
        processes, index = (
            int(x) if (x := os.environ.get(f"JAX_{n}")) else None for n in ("NUM_PROCESSES", "PROCESS_ID")
        )
        jax.distributed.initialize(
            num_processes=processes,
            process_id=index,
            initialization_timeout=_JOIN_SECONDS,
            heartbeat_timeout_seconds=SILENT_SECONDS,
            shutdown_timeout_seconds=_LEAVE_SECONDS,
        )
        found = f"{jax.default_backend()}:{jax.device_count()}"
    except (ValueError, RuntimeError) as error:
        raise InputError(f"this process cannot join its job: {first_line(error)}") from error
    if expected and found != f"{platform}:{int(devices)}":
        raise InputError(f"the job came up on the devices {found}, and {EXPECTED_DEVICES} expects {expected}")


def count() -> int:
    return _job.count if _job else 1


def index() -> int:
    return _job.index if _job else 0


def is_lead() -> bool:
    return index() == 0


def agreed[Value, Answer](value: Value, combine: Callable[[list[Value]], Answer]) -> Answer:
    """What the lead makes of every process's `value`."""
    return _job.agreed(value, combine) if _job else combine([value])  # type: ignore[no-any-return]


def on_lead[Answer](function: Callable[[], Answer]) -> Answer:
    """Runs it once, and gives every process the result."""
    return agreed(None, lambda _: function())


def over_hosts[Value, Answer](
    work: Callable[[Sequence[Value]], Iterable[Answer]], items: Sequence[Value]
) -> list[Answer]:
    """Each process answers its share of the `items`, which all have, and gets all answers in order."""
    share = items[index() :: count()]
    return agreed(list(work(share)) if share else [], interleaved)


def interleaved[Answer](shares: Sequence[Sequence[Answer]]) -> list[Answer]:
    """Undoes dealing items out in turn."""
    return [shares[place % len(shares)][place // len(shares)] for place in range(sum(map(len, shares)))]
