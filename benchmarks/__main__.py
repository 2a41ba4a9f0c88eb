"""Runs evisum and its peers in turn, each in a process of its own and at the best of its settings.

python -m benchmarks cpu FOLDER [--only single int8 ...]    # FOLDER has train.jsonl and test.jsonl
python -m benchmarks accelerator [--peak-tflops 989]
python -m benchmarks check                                  # tests an accelerator before a long job, with no peer

The peers need PyTorch, transformers and, on the CPU, ctranslate2.
"""

import argparse
import sys
from collections.abc import Sequence
from functools import partial
from itertools import chain
from pathlib import Path

from benchmarks import accelerator, check, cpu
from benchmarks.race import Entry, Setup, started
from evisum.arguments import at_least
from evisum_core.data.corpus import Corpus
from evisum_core.errors import run_command
from evisum_core.tables import markdown_lines

_SIZES = "decoding_batches", "microbatches"


def _run(arguments: argparse.Namespace) -> int:
    setup = Setup(arguments.peer_python, arguments.rounds)
    with started(Entry("limits.measured", {}, warms_up=False), setup) as measure:
        limits = measure().output
    print("Measured limits, in 10⁹ a second:", ", ".join(f"{name} {rate / 1e9:.0f}" for name, rate in limits.items()))
    if arguments.device == "cpu":
        course = cpu.Course(
            Corpus(str(arguments.data.resolve())), setup, limits, [path.resolve() for path in arguments.model]
        )
        rows = chain.from_iterable(cpu.RACES[name](course) for name in arguments.only)
    else:
        shapes = accelerator.TINY if arguments.tiny else accelerator.REAL
        shapes = shapes._replace(**{name: sizes for name in _SIZES if (sizes := getattr(arguments, name))})
        peak = arguments.peak_tflops * 1e12 or limits["bfloat16"]
        rows = chain.from_iterable(accelerator.RACES[name](shapes, setup, peak) for name in arguments.only)
    for line in markdown_lines(rows):
        print(line, flush=True)
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument("--peer-python", default=sys.executable, metavar="PATH", help="if the peers live elsewhere")
    common.add_argument("--rounds", type=at_least(1), default=3, help="timed runs, of which the median is shown")
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_subparsers(dest="device", required=True).add_parser
    on_cpu, on_accelerator = add("cpu", parents=[common]), add("accelerator", parents=[common])
    add("check").add_argument("--allow-cpu", action="store_true", help="run the checks without an accelerator")
    on_cpu.add_argument("data", type=Path, metavar="FOLDER")
    for device, races in (on_cpu, cpu.RACES), (on_accelerator, accelerator.RACES):
        device.add_argument("--only", nargs="+", choices=list(races), default=list(races))
    for name in _SIZES:
        on_accelerator.add_argument(f"--{name.replace('_', '-')}", nargs="+", type=at_least(1), help="sizes to try")
    on_cpu.add_argument("--model", action="append", default=[], type=Path, metavar="WORKDIR", help="to time as well")
    on_accelerator.add_argument("--peak-tflops", type=float, default=0, help="in bfloat16; default: as measured")
    on_accelerator.add_argument("--tiny", action="store_true", help="tiny shapes, which try the benchmark on a CPU")
    arguments = parser.parse_args(argv)
    is_check = arguments.device == "check"
    return run_command(partial(check.run_checks, arguments.allow_cpu) if is_check else partial(_run, arguments))


if __name__ == "__main__":
    sys.exit(main())
