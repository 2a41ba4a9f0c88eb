"""Runs evisum from a fresh checkout. Any Python 3 starts it, and uv installs the locked environment.

python3 run.py summarize examples/article.txt    the arguments of `evisum`
python3 run.py install                           the environment for training, to activate
python3 run.py test                              the tests; further arguments go to pytest
python3 run.py lint                              ruff and mypy
"""

# This file must run on Python 3.6, so its annotations are strings.

import hashlib
import io
import os
import platform
import re
import shutil
import subprocess
import sys
import urllib.request
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent
SUMMARIZING_VERSIONS = "3.13", "3.14", "3.15"
_SCRIPTS, _EXECUTABLE_SUFFIX = ("Scripts", ".exe") if os.name == "nt" else ("bin", "")
_WHEEL_TAGS = {
    "Linux x86_64": "manylinux_2_17_x86_64",
    "Linux aarch64": "manylinux_2_17_aarch64",
    "Darwin arm64": "macosx_11_0_arm64",
    "Windows AMD64": "win_amd64",
}
_CUDA13_MIN_DRIVER, _CUDA13_MIN_CAPABILITY = 580, 7.5
_DOWNLOAD_TIMEOUT_SECONDS = 60


def get_uv() -> str:
    """Returns the path of the uv that uv.lock pins. It is downloaded once, without pip, which a Python may lack."""
    system = f"{platform.system()} {platform.machine()}"
    if system not in _WHEEL_TAGS:
        sys.exit(f"error: the platform {system} is not one of {', '.join(_WHEEL_TAGS)}")
    pattern = rf'"(https://[^"]+/uv-([\d.]+)-[^"]*{_WHEEL_TAGS[system]}[^"]*)", hash = "sha256:(\w+)"'
    url, version, checksum = re.findall(pattern, (ROOT / "uv.lock").read_text(encoding="utf-8"))[0]
    path = ROOT / ".venv-uv" / version / f"uv{_EXECUTABLE_SUFFIX}"
    if not path.exists():
        try:
            wheel = urllib.request.urlopen(url, timeout=_DOWNLOAD_TIMEOUT_SECONDS).read()
        except OSError as error:
            sys.exit(f"error: {url} cannot be downloaded: {error}. The README shows how to install with pip")
        if hashlib.sha256(wheel).hexdigest() != checksum:
            sys.exit(f"error: {url} does not have the checksum in uv.lock")
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f"{os.getpid()}.partial")
        partial.write_bytes(zipfile.ZipFile(io.BytesIO(wheel)).read(f"uv-{version}.data/scripts/{path.name}"))
        partial.chmod(0o755)
        partial.replace(path)
    return str(path)


def detect_cuda_extras() -> "list[str]":
    """Returns the extra for this machine's NVIDIA driver and GPUs, or none without a GPU."""
    if sys.platform != "linux" or not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=driver_version,compute_cap", "--format=csv,noheader"]
    output = subprocess.run(query, stdout=subprocess.PIPE).stdout.decode()
    gpus = re.findall(r"^(\d+)[\d.]*, (\d+\.\d+)", output, re.MULTILINE)
    if not gpus:
        return []
    is_recent = all(int(driver) >= _CUDA13_MIN_DRIVER and float(cc) >= _CUDA13_MIN_CAPABILITY for driver, cc in gpus)
    return ["cuda" if is_recent else "cuda12"]


def sync_environment(version: str, extras: "list[str]") -> Path:
    """Installs the checkout and `extras` into .venv-`version`, and returns the directory of its executables."""
    directory, extras = ROOT / f".venv-{version}", extras + detect_cuda_extras()
    # uv would take seconds to find the bytecode current, so a stamp records what is installed.
    stamp = directory / "-".join(["installed", *extras])
    inputs = [(ROOT / name).read_bytes() for name in ("uv.lock", "pyproject.toml")]
    checksum = hashlib.sha256(b"".join([*inputs, bytes(ROOT)])).hexdigest()
    if not stamp.exists() or stamp.read_text() != checksum:
        print(f"Installing into {directory}. This happens once.", file=sys.stderr)
        command = [get_uv(), "sync", "--quiet", "--frozen", "--inexact", "--compile-bytecode", f"--python={version}"]
        search_path = os.pathsep.join([*os.get_exec_path(), os.path.dirname(sys.executable)])
        environment = dict(os.environ, UV_PROJECT_ENVIRONMENT=str(directory), PATH=search_path)
        command += [f"--extra={extra}" for extra in extras]
        if subprocess.call(command, cwd=str(ROOT), env=environment, stdin=subprocess.DEVNULL):
            sys.exit("error: the installation failed; see above")
        stamp.write_text(checksum)
    return directory / _SCRIPTS


def main(arguments: "list[str]") -> int:
    if not arguments:
        sys.exit(__doc__)
    version = (ROOT / ".python-version").read_text().strip()
    checks = {
        "install": [],
        "test": [["pytest", "--numprocesses=auto", "--maxprocesses=4", "--dist=loadfile", *arguments[1:]]],
        "lint": [["ruff", "check", "."], ["ruff", "format", "--check", "."], ["mypy"]],
    }
    if arguments[0] not in checks:
        current_version = ".".join(platform.python_version_tuple()[:2])
        may_need_tensorflow = arguments[0] in ("evaluate", "study") and (ROOT / f".venv-{version}").exists()
        if (
            current_version in SUMMARIZING_VERSIONS and not may_need_tensorflow
        ):  # This saves downloading an interpreter.
            version = current_version
        scripts = sync_environment(version, ["evaluate"] if arguments[0] == "evaluate" else [])
        return subprocess.call([str(scripts / "python"), "-m", "evisum", *arguments])
    scripts = sync_environment(version, ["train", "dev"])
    if arguments[0] == "install":
        print(f"To activate the environment: source {scripts / 'activate'}")
    commands = ([str(scripts / "python"), "-m", *command] for command in checks[arguments[0]])
    return max((subprocess.call(command, cwd=str(ROOT)) for command in commands), key=abs, default=0)


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
