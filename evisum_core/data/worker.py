"""Runs a function of `tasks` in a subprocess, which keeps TensorFlow off the accelerator and out of the caller."""

import importlib.util
import json
import os
import pickle
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

from evisum_core.errors import InputError
from evisum_core.files import cache_dir
from evisum_core.source_digest import compute_source_digest
from evisum_core.temporary import create_temporary_directory

_INPUT_ERROR_STATUS = 3
_ENVIRONMENT = {
    "CUDA_VISIBLE_DEVICES": "",
    "JAX_PLATFORMS": "cpu",
    "PYTHONIOENCODING": "utf-8",
    "TF_CPP_MIN_LOG_LEVEL": "3",
    "TF_ENABLE_ONEDNN_OPTS": "0",
}
_EXCLUDED_FROM_DIGEST = (
    # The key already has their output: the JSON Lines of a raw corpus, and the tokenizer's definition.
    "evisum_core.data.raw",
    "transformers",
    # These pass rows on unchanged, and prepared data must remain usable where TensorFlow is not installed.
    "evisum_core.data.worker",
    "seqio",
    "tensorflow",
    "tensorflow_datasets",
)


def compute_worker_digest() -> str:
    """Returns a digest of the source code and the library versions that determine what `tasks` writes."""
    return compute_source_digest("evisum_core.data.tasks", _EXCLUDED_FROM_DIGEST)


def call_in_worker(function_name: str, *arguments: object) -> Any:
    """Returns the result of `tasks.<function_name>(*arguments)`, which must be JSON, or raises its `InputError`."""
    if importlib.util.find_spec("seqio") is None:
        raise InputError(
            "this data needs the train extra: python3 run.py install, or on Python 3.13 or 3.14, pip install '.[train]'"
        )
    with create_temporary_directory(cache_dir()) as directory:
        (call_path := directory / "call.pickle").write_bytes(pickle.dumps((function_name, arguments)))
        # With this `sys.path` and -P, the worker imports the source that `compute_worker_digest` reads.
        paths = {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "TMPDIR": str(directory)}
        status, output = _run_process([sys.executable, "-P", "-m", __name__, str(call_path)], _ENVIRONMENT | paths)
    if status not in (0, _INPUT_ERROR_STATUS):
        raise RuntimeError(f"preparing the data failed with status {status}; see the error above")
    *log_lines, result = output.decode(errors="replace").splitlines(keepends=True)
    if status:
        raise InputError(json.loads(result))
    sys.stderr.writelines(log_lines)
    return json.loads(result)


def _run_process(command: list[str], environment: dict[str, str]) -> tuple[int, bytes]:
    """Returns the exit status and standard output. Standard input stays open for as long as this process lives."""
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=os.environ | environment
    ) as process:
        assert process.stdout
        try:
            output = process.stdout.read()
            return process.wait(), output
        finally:
            process.kill()


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def main() -> None:
    """Runs the call that is pickled in the file `sys.argv[1]`. The last line of output is its result or its error."""
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    function_name, arguments = pickle.loads(Path(sys.argv[1]).read_bytes())

    from evisum_core.data import tasks

    try:
        print(json.dumps(getattr(tasks, function_name)(*arguments)))
    except InputError as error:
        print(json.dumps(str(error)))
        sys.exit(_INPUT_ERROR_STATUS)


if __name__ == "__main__":
    main()
