"""Times contenders in turn, and prints what they reach."""

import json
import os
import select
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import psutil

ROOT = Path(__file__).parent.parent
# What our trainers ask of glibc, so the peer gets it too.
_KEPT_MEMORY = {"MALLOC_ARENA_MAX": "1", "MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**40)}
_SAMPLE_SECONDS = 0.5


class Setup(NamedTuple):
    peer_python: str
    rounds: int


class Entry(NamedTuple):
    """A contender at one setting. `job` is "module.function", which gives the function that is timed."""

    job: str
    arguments: Mapping[str, Any]
    setting: Mapping[str, Any] = {}  # Further arguments, which are shown.
    warms_up: bool = True  # Its first run compiles, so it is not counted.


class Run(NamedTuple):
    seconds: float
    peak_bytes: int
    output: Any


class Finish(NamedTuple):
    setting: Mapping[str, Any]
    runs: list[Run]

    @property
    def seconds(self) -> float:
        return median(run.seconds for run in self.runs)


@contextmanager
def started(entry: Entry, setup: Setup) -> Iterator[Callable[[], Run]]:
    """A function that runs the job once more."""
    module, function = entry.job.split(".")
    command = [setup.peer_python if module.startswith("peer") else sys.executable, "-m", "benchmarks.worker"]
    environment = os.environ | (_KEPT_MEMORY if module == "peer_training" else {})
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=ROOT, text=True, env=environment
    ) as process:

        def run() -> Run:
            assert process.stdout
            with suppress(BrokenPipeError):
                print(file=process.stdin, flush=True)
            together = 0
            while not select.select([process.stdout], [], [], _SAMPLE_SECONDS)[0]:
                together = max(together, _resident_bytes(psutil.Process(process.pid)))
            if not (answer := process.stdout.readline()):
                raise ChildProcessError(f"{entry.job} failed at {dict(entry.setting)}; see its error above")
            seconds, largest, output = json.loads(answer)
            return Run(seconds, max(largest, together), output)

        print(json.dumps([module, function, {**entry.arguments, **entry.setting}]), file=process.stdin, flush=True)
        if entry.warms_up:
            run()
        yield run


def _resident_bytes(process: psutil.Process) -> int:
    """With its descendants'. The worker itself can report only the peak of the largest."""
    with suppress(psutil.Error):
        return sum(member.memory_info().rss for member in [process, *process.children(recursive=True)])
    return 0


def race(contenders: Mapping[str, Sequence[Entry]], setup: Setup, together: bool = True) -> dict[str, Finish]:
    """Each contender at the best of its settings.

    The first round finds those, and the later ones alternate between contenders, since a machine's speed drifts. Where
    they cannot be `together` in memory, each setting runs all its rounds at once.
    """
    with ExitStack() as stack:
        best = {name: _best(entries, setup, stack if together else None) for name, entries in contenders.items()}
        for _ in range(setup.rounds - 1 if together else 0):
            for finish, run in best.values():
                finish.runs.append(run())
    return {name: finish for name, (finish, _) in best.items()}


def _best(entries: Sequence[Entry], setup: Setup, kept: ExitStack | None) -> tuple[Finish, Callable[[], Run]]:
    """A setting may fail, as a batch that is too large for the device does."""
    tried = []
    for entry in entries:
        try:
            with ExitStack() as own:
                run = (kept or own).enter_context(started(entry, setup))
                finish = Finish(entry.setting, [run() for _ in range(1 if kept else setup.rounds)])
            print(f"{entry.job} {dict(entry.setting)}: {finish.seconds:.3g} s", file=sys.stderr)
            tried.append((finish, run))
        except ChildProcessError as error:
            if entry is entries[-1] and not tried:
                raise
            print(error, file=sys.stderr)
    return min(tried, key=lambda pair: pair[0].seconds)


def rows(
    work: str, finishes: Mapping[str, Finish], units: int = 1, least_seconds: float | None = None
) -> Iterator[dict[str, str]]:
    """The first is ours. `least_seconds` is what the machine's limits would allow for all `units`."""
    ours = next(iter(finishes.values()))
    for name, finish in finishes.items():
        yield {
            "Work": work if finish is ours else "",
            "System": ", ".join([name, *(f"{key} {value}" for key, value in finish.setting.items())]),
            "Seconds each": f"{finish.seconds / units:.3g}",
            "evisum's speedup": "" if finish is ours else f"{finish.seconds / ours.seconds:.2f}",
            "Peak GB": f"{max(run.peak_bytes for run in finish.runs) / 1e9:.1f}",
            "Of the limit": f"{least_seconds / finish.seconds:.0%}" if least_seconds else "",
        }
