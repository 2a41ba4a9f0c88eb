"""Inference on all devices of a process: each has a copy of the weights, and a thread that feeds it documents."""

import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import jax

from evisum_core import hosts
from evisum_core.hosts import interleaved
from evisum_core.nn.weights import Weights

_thread = threading.local()


class Replicas:
    def __init__(self, weights: Weights) -> None:
        self._copies = {0: weights}

    def __call__(self) -> Weights:
        """The copy on this thread's device. Compiled functions run where their weights are."""
        if (place := getattr(_thread, "place", 0)) not in self._copies:
            self._copies[place] = jax.device_put(self._copies[0], jax.local_devices()[place])
        return self._copies[place]


def free_devices() -> int:
    """How many this thread may use."""
    return 1 if hasattr(_thread, "place") else jax.local_device_count()


def job_devices() -> int:
    return hosts.count() * free_devices()


def over_devices[Value, Answer](
    work: Callable[[Sequence[Value]], Iterable[Answer]], items: Sequence[Value]
) -> Iterable[Answer]:
    """An answer for each item, in order."""
    if (devices := min(free_devices(), len(items))) <= 1:
        return work(items)

    def share(place: int) -> list[Any]:
        _thread.place = place
        return list(work(items[place::devices]))

    with ThreadPoolExecutor(devices) as threads:
        return interleaved(list(threads.map(share, range(devices))))


def over_job[Value, Answer](
    work: Callable[[Sequence[Value]], Iterable[Answer]], items: Sequence[Value]
) -> list[Answer]:
    """The same on every device of every process, each of which calls it with all the `items`."""
    return hosts.over_hosts(partial(over_devices, work), items)
