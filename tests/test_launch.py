"""The launchers, against stand-ins for gcloud and Slurm that record their calls and run the commands here."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the launchers need bash")
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="a TPU worker's script needs flock and setsid")

LAUNCH = Path(__file__).parent.parent / "launch"
AWKWARD = [
    "a  b",
    "it's",
    '"',
    "$(touch oops)",
    "`touch oops`",
    "one\ntwo\n",
    "",
    "*",
    "\\&;",
    "~",
    "--",
    "é!",
    "--help",
]
POD = ["--name", "pod", "--zone", "zone-a", "--type", "v4-16", "--poll", "0", "--startup", "0"]

# Each process notes its arguments and environment. With `hold` among them, it runs until it is signalled.
JOB = """
import json, os, signal, sys, time
from pathlib import Path

def note(kind, value):
    path = Path(os.environ["RECORDS"], f"{kind}.{os.getpid()}")
    path.with_name("partial-" + path.name).write_text(json.dumps(value))
    path.with_name("partial-" + path.name).rename(path)

signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM, signal.SIGINT])
note("job", {"pid": os.getpid(), "arguments": sys.argv[1:], "environment": dict(os.environ)})
if "hold" in sys.argv:
    number = signal.sigwait([signal.SIGTERM, signal.SIGINT])
    note("signalled", number)
    time.sleep(30 if "slowly" in sys.argv else 0.2)
    note("saved", number)
    sys.exit(128 + number)
"""

RECORD = """#!/usr/bin/env bash
printf '%s\\0' "${0##*/}" "$@" >"$RECORDS/call.$(printf %04d "$(ls "$RECORDS" | grep -c '^call')")"
"""
STAND_INS = {
    # A pod of two workers, each a folder. Each listing takes a line of `states`, while there are any.
    "gcloud": """
cd "$RECORDS"
case $4 in
  create) mkdir -p pod/0 pod/1 ;;
  delete) rm -r pod ;;
  list)
    state=$(head -n 1 states) && sed -i 1d states
    [[ $state != error ]] || exit 1
    printf 'pod-2\\tSUSPENDED\\n'
    [[ ! -d pod || $state == gone ]] || printf 'pod\\t%s\\n' "${state:-ACTIVE}" ;;
  scp) for worker in pod/*; do cp "$5" "$6" "$worker"; done ;;
  ssh)
    [[ -d pod && ! -f unreachable ]] || exit 255
    for word; do [[ $word != --command=* ]] || remote=${word#*=}; done
    status=0
    for worker in "$PWD"/pod/*; do (cd "$worker" && HOME=$worker sh -c "$remote") || status=$?; done
    exit "$status" ;;
esac
""",
    "sbatch": 'while [[ $1 == -* ]]; do shift; done; cp "$1" spooled; shift; SLURM_JOB_ID=7 exec bash spooled "$@"',
    "srun": 'while [[ $1 == -* ]]; do shift; done; exec "$@"',
    "scontrol": "",
    "uv": "[[ ! -f $RECORDS/broken ]]",
    "python3": 'mkdir -p uv/bin && ln -s "$(command -v uv)" uv/bin/uv',
}


def until(condition):
    deadline = time.monotonic() + 30
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Site:
    """A checkout with the launchers, and a folder for what they do."""

    def __init__(self, folder):
        self.root, self.records, self.tools = folder / "the checkout", folder / "records", folder / "bin"
        shutil.copytree(LAUNCH, self.root / "launch")
        self.records.mkdir()
        self.tools.mkdir()
        (self.records / "states").touch()
        (self.root / "job.py").write_text(JOB)
        self.job = [sys.executable, "-S", "job.py"]
        inherited = {key: value for key, value in os.environ.items() if not key.startswith(("JAX_", "SLURM_", "GIT_"))}
        path = f"{self.tools}{os.pathsep}{os.environ['PATH']}"
        self.environment = inherited | {"PATH": path, "RECORDS": str(self.records), "TMPDIR": str(folder)}
        self.started = []
        self.stand_in("gcloud", "sbatch", "srun", "scontrol")
        (self.tools / "python3").symlink_to(sys.executable)

    def stand_in(self, *names):
        for name in names:
            (self.tools / name).unlink(missing_ok=True)
            (self.tools / name).write_text(RECORD + STAND_INS[name])
            (self.tools / name).chmod(0o755)

    def spawn(self, *command):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        options = {"cwd": self.root, "env": self.environment, "text": True, "start_new_session": True}
        self.started.append(subprocess.Popen(command, **pipes, **options))
        return self.started[-1]

    def run(self, *command, status=0, stdin=""):
        process = self.spawn(*command)
        output, errors = process.communicate(stdin, timeout=60)
        assert process.returncode == status, errors
        return output, errors

    def tpu(self, action, *arguments, status=0):
        return self.run("launch/tpu.sh", action, *POD, *arguments, status=status)

    def notes(self, kind, at_least=0):
        until(lambda: len(list(self.records.glob(f"{kind}.*"))) >= at_least)
        return [json.loads(path.read_text()) for path in self.records.glob(f"{kind}.*")]

    def calls(self, word):
        calls = [path.read_text().split("\0")[:-1] for path in sorted(self.records.glob("call.*"))]
        return [call for call in calls if word in call[:5]]

    def states(self, *states):
        (self.records / "states").write_text("".join(f"{state}\n" for state in states))


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path)
    yield site
    for process in site.started:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
    for job in site.notes("job"):
        if alive(job["pid"]):
            os.kill(job["pid"], signal.SIGKILL)
    assert not list(tmp_path.rglob("oops"))


@pytest.fixture
def cloud(site):
    site.stand_in("uv", "python3")
    site.run("sh", "-c", "git init -q && git add . && touch untracked")
    return site


@pytest.mark.skipif(not shutil.which("shellcheck"), reason="shellcheck is not installed")
def test_shellcheck():
    subprocess.run(["shellcheck", "--external-sources", *LAUNCH.glob("*.sh")], check=True)


@pytest.mark.parametrize("launcher", ["local", "slurm", "tpu"])
def test_help(site, launcher):
    output, _ = site.run(f"launch/{launcher}.sh", "--help")
    assert f"usage: launch/{launcher}.sh" in output
    assert output.endswith("run nothing\n")


@pytest.mark.parametrize(
    "line",
    [
        "local.sh",
        "local.sh true",
        "local.sh --processes 0 -- true",
        "local.sh --processes=two -- true",
        "local.sh --processes -- true",
        "local.sh --platform tpu -- true",
        "local.sh --port 70000 -- true",
        "slurm.sh --partition=gpu -- true",
        "slurm.sh --sbatch --gpus-per-task=1 -- true",
        "slurm.sh --sbatch gpu -- true",
        "tpu.sh",
        "tpu.sh reboot --name pod --zone z",
        "tpu.sh delete --zone z",
        "tpu.sh delete --name pod",
        "tpu.sh delete --name pod --zone z -- true",
        "tpu.sh create --name pod --zone z",
        "tpu.sh create --name pod --zone z --type v9-8",
        "tpu.sh start --name pod --zone z --type v4-8",
    ],
)
def test_bad_options_get_one_line(site, line):
    output, errors = site.run(*f"launch/{line}".split(), status=2)
    assert not output and errors.startswith("error: ") and errors.count("\n") == 1
    assert not list(site.records.glob("call.*"))


@pytest.mark.parametrize("pasted", [False, True])
def test_local_processes(site, pasted):
    command = ["--processes=2", "--devices", "3", "--", *site.job, *AWKWARD]
    if pasted:
        script, _ = site.run("launch/local.sh", "--dry-run", *command)
        assert not site.notes("job")
        site.run("sh", "-c", script)
    else:
        site.run("launch/local.sh", *command)
    jobs = site.notes("job")
    assert [job["arguments"] for job in jobs] == [AWKWARD] * 2
    assert {job["environment"]["JAX_PROCESS_ID"] for job in jobs} == {"0", "1"}
    address = jobs[0]["environment"]["JAX_COORDINATOR_ADDRESS"]
    assert address.startswith("127.0.0.1:")
    expected = {"EVISUM_DEVICES": "cpu:6", "JAX_NUM_PROCESSES": "2", "JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "3"}
    expected |= {"JAX_COORDINATOR_ADDRESS": address, "JAX_COORDINATOR_BIND_ADDRESS": address}
    assert all(job["environment"].items() >= expected.items() for job in jobs)


def test_local_gpus_and_streams(site):
    script = 'echo "$EVISUM_DEVICES $JAX_LOCAL_DEVICE_IDS $JAX_PLATFORMS$(cat)"'
    streams = site.run("launch/local.sh", "--platform=gpu", "--devices=2", "--", "sh", "-c", script, stdin="text")
    assert streams == ("gpu:4 0,1 text\n", "gpu:4 2,3 \n")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_local_waits_for_the_save(site, number):
    launcher = site.spawn("launch/local.sh", "--grace=0", "--", *site.job, "hold")
    site.notes("job", 2)
    os.killpg(launcher.pid, number)  # As a terminal does.
    assert launcher.wait(30) == 128 + number
    assert site.notes("saved") == [signal.SIGTERM] * 2


def test_local_stops_at_a_second_interrupt(site):
    launcher = site.spawn("launch/local.sh", "--", *site.job, "hold", "slowly")
    jobs = site.notes("job", 2)
    os.killpg(launcher.pid, signal.SIGINT)
    site.notes("signalled", 2)
    os.killpg(launcher.pid, signal.SIGINT)
    assert launcher.wait(20) == 130
    until(lambda: not any(alive(job["pid"]) for job in jobs))
    assert not site.notes("saved")


def test_local_leaves_no_orphans_when_a_process_dies(site):
    launcher = site.spawn("launch/local.sh", "--grace=0", "--", "sh", "-c", '"$@" & wait', "sh", *site.job, "hold")
    jobs = site.notes("job", 2)
    psutil.Process(jobs[0]["pid"]).parent().kill()
    assert launcher.wait(30) == 137
    until(lambda: not any(alive(job["pid"]) for job in jobs))


def test_slurm_submits(site):
    options = ["--nodes=2", "--gpus=4", "--gpu-type=h100", "--time=4:00:00", "--sbatch=--dependency=afterok:3"]
    command = [*options, "--sbatch", "--comment=a b", "--", *site.job, *AWKWARD]
    script, _ = site.run("launch/slurm.sh", "--dry-run", *command)
    assert not site.calls("sbatch")
    site.run("launch/slurm.sh", *command)
    (call,) = site.calls("sbatch")
    assert shlex.split(script) == call
    assert {"--nodes=2", "--ntasks-per-node=4", "--gres=gpu:h100:4", "--time=4:00:00", "--comment=a b"} < set(call)
    assert {"--signal=TERM@300", "--requeue", "--dependency=afterok:3,singleton"} < set(call)
    (job,) = site.notes("job")
    assert job["arguments"] == AWKWARD and job["environment"]["EVISUM_DEVICES"] == "gpu:8"


def test_slurm_names_a_job_after_its_command(site):
    names = [site.run("launch/slurm.sh", "--dry-run", "--", word)[0].split()[1] for word in "aab"]
    assert names[0] == names[1] != names[2]


@pytest.mark.parametrize("status, before, requeued", [(0, 0, 0), (1, 0, 0), (137, 0, 0), (143, 19, 1), (143, 20, 0)])
def test_slurm_requeues_only_a_stopped_run(site, status, before, requeued):
    site.environment["SLURM_RESTART_COUNT"] = str(before)
    site.run("launch/slurm.sh", "--", "sh", "-c", f"exit {status}", status=status)
    assert site.calls("scontrol") == [["scontrol", "requeue", "7"]] * requeued


def test_slurm_lets_a_cancelled_job_save_and_end(site):
    launcher = site.spawn("launch/slurm.sh", "--", *site.job, "hold")
    (job,) = site.notes("job", 1)
    shell = psutil.Process(job["pid"]).parent()
    shell.terminate()
    os.kill(job["pid"], signal.SIGTERM)
    assert launcher.wait(30) == 143
    assert site.notes("saved") and not site.calls("scontrol")


@pytest.mark.parametrize(
    "options, devices, runtime",
    [
        ("--type v3-32", 32, "tpu-ubuntu2204-base"),
        ("--type v4-32", 16, "tpu-ubuntu2204-base"),
        ("--type v5litepod-16", 16, "v2-alpha-tpuv5-lite"),
        ("--type v5p-16", 8, "v2-alpha-tpuv5"),
        ("--type v6e-8", 8, "v2-alpha-tpuv6e"),
        ("--type v4-8 --devices 8 --runtime other", 8, "other"),
    ],
)
def test_tpu_types(site, options, devices, runtime):
    script, _ = site.tpu("watch", "--dry-run", *options.split(), "--", "true")
    assert f"EVISUM_DEVICES=tpu:{devices} " in script and f"--runtime-version={runtime} " in script


@pytest.mark.parametrize("action", ["create", "install", "start", "watch", "status", "logs", "stop", "delete"])
def test_tpu_dry_run_runs_nothing(site, action):
    script, _ = site.tpu(action, "--dry-run", "--project=p", *(["--", "true"] if action in ("start", "watch") else []))
    assert "gcloud compute tpus " in script and "--zone=zone-a --project=p" in script
    assert not site.calls("gcloud")


@needs_linux
def test_tpu_dry_run_can_be_pasted(cloud):
    script = cloud.tpu("create", "--dry-run")[0] + cloud.tpu("install", "--dry-run")[0]
    cloud.run("sh", "-ec", script + cloud.tpu("start", "--dry-run", "--", *cloud.job, *AWKWARD)[0])
    assert [job["arguments"] for job in cloud.notes("job", 2)] == [AWKWARD] * 2


@needs_linux
def test_tpu_by_hand(cloud):
    command = ["--", *cloud.job, "hold", *AWKWARD]
    cloud.states("", "WAITING_FOR_RESOURCES", "error")
    cloud.tpu("create", "--spot", "--create", "--network=n")
    cloud.tpu("create")
    (call,) = cloud.calls("create")
    assert {"--node-id=pod", "--accelerator-type=v4-16", "--spot", "--network=n"} < set(call)
    assert "run install first" in cloud.tpu("start", *command, status=1)[1]

    cloud.tpu("install")
    assert {path.name for path in (cloud.records / "pod/1/evisum/code").iterdir()} == {"job.py", "launch"}
    assert cloud.calls("uv")[-1][-4:] == ["-c", "requirements.txt", "-e", ".[train,tpu]"]
    assert "--no-config" in cloud.calls("uv")[-1]  # The project's settings for uv exclude libtpu.

    cloud.tpu("start", *command)
    assert "already running" in cloud.tpu("start", *command)[1]
    assert "another command" in cloud.tpu("start", "--", "true", status=1)[1]
    assert "stop it first" in cloud.tpu("install", status=1)[1]
    assert cloud.tpu("status")[0] == "pod: ACTIVE\njob: running\n"
    jobs = cloud.notes("job", 2)
    assert [(job["arguments"][1:], job["environment"]["EVISUM_DEVICES"]) for job in jobs] == [(AWKWARD, "tpu:8")] * 2
    assert "started" in cloud.spawn("launch/tpu.sh", "logs", *POD).stdout.readline()

    cloud.tpu("stop")
    assert len(cloud.notes("saved")) == 2
    assert cloud.tpu("status")[0] == "pod: ACTIVE\njob: stopped\n"
    cloud.tpu("delete")
    assert cloud.tpu("status")[0] == "pod: ABSENT\n"


@needs_linux
def test_tpu_reports_a_failure_and_does_not_retry_it(cloud):
    command = ["--", "sh", "-c", "echo expected $EVISUM_DEVICES; exit 1"]
    assert "expected tpu:8" in cloud.tpu("watch", *command, status=1)[1]
    assert "expected tpu:8" in cloud.tpu("start", "--startup=30", *command, status=1)[1]
    assert (cloud.records / "pod/0/evisum/log").read_text().count("started") == 2
    assert not cloud.calls("delete")


@needs_linux
def test_tpu_watch_recreates_a_preempted_pod(cloud):
    cloud.states("", "ACTIVE", "error", "SUSPENDING", "error", "SUSPENDED", "", "PROVISIONING")
    cloud.tpu("watch", "--", *cloud.job, *AWKWARD)
    changes = [call[4] for call in cloud.calls("gcloud") if call[4] in ("create", "scp", "delete")]
    assert changes == ["create", "scp", "delete", "create", "scp"]
    assert all(job["arguments"] == AWKWARD for job in cloud.notes("job", 2))


@needs_linux
def test_tpu_watch_restarts_a_stopped_job_only_so_often(cloud):
    _, errors = cloud.tpu("watch", "--restarts=1", "--", "sh", "-c", "exit 143", status=1)
    assert "no restarts are left" in errors
    assert len(cloud.calls("scp")) == 2 and not cloud.calls("delete")


@needs_linux
def test_tpu_watch_gives_up_on_a_broken_install(cloud):
    (cloud.records / "broken").touch()
    assert "could not install" in cloud.tpu("watch", "--", "true", status=1)[1]


@needs_linux
def test_tpu_watch_deletes_nothing_when_queries_fail(cloud):
    cloud.tpu("create")
    (cloud.records / "unreachable").touch()
    cloud.states(*["ACTIVE", "error"] * 4, "gone")
    assert "pod was deleted" in cloud.tpu("watch", "--", "true", status=1)[1]
    assert len(cloud.calls("create")) == 1 and not cloud.calls("delete")
