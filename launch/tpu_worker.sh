#!/usr/bin/env bash
# What tpu.sh runs on each worker. Each action is safe to repeat, as gcloud does when a connection drops.
# shellcheck disable=SC2317,SC2329 # The first argument names the function to call.
set -euo pipefail
self=$(cd "$(dirname "$0")" && pwd)/$(basename "$0")
home=$HOME/evisum
mkdir -p "$home"
cd "$home"

# The job's processes hold the lock, so it is free after a crash or a reboot.
running() { ! flock --nonblock --shared lock true; }

install() {
  if running; then
    echo "error: a job is running; stop it first" >&2
    exit 1
  fi
  rm -rf installed code
  mkdir code
  tar -xzf ../evisum.tar.gz -C code
  [[ -x uv/bin/uv ]] || python3 -m pip install --quiet --upgrade --target uv uv
  (cd code && ../uv/bin/uv venv --quiet --clear ../venv) # On the Python of .python-version.
  (cd code && ../uv/bin/uv pip install --quiet --no-config --python ../venv -c requirements.txt -e '.[train,tpu]')
  touch installed
}

# start ID COMMAND...
start() {
  if running; then return; fi
  exec 9>lock
  flock --wait 5 9
  rm -f status pid group
  echo "$1" >id
  shift
  setsid bash "$self" supervise "$@" </dev/null >>log 2>&1 &
  # The job must have left this session before the connection closes.
  while [[ ! -s pid ]] && kill -0 $! 2>/dev/null; do sleep 0.05; done
}

supervise() {
  local status=0
  echo $$ >group
  echo "== $(date -u): started"
  (cd code && PATH=$home/venv/bin:$PATH PYTHONUNBUFFERED=1 exec "$@") &
  trap : TERM
  echo $! >pid
  while kill -0 $! 2>/dev/null; do wait $! || true; done
  wait $! || status=$?
  echo "== $(date -u): exited with status $status"
  echo "$status" >status
  kill -KILL -- -$$ # Whatever the job left behind would hold the TPU.
}

# stop SECONDS
stop() {
  running || return 0
  kill -TERM "$(cat pid)" 2>/dev/null || true
  flock --wait "$1" --shared lock true && return
  kill -KILL -- "-$(cat group)" 2>/dev/null || true
  flock --wait 60 --shared lock true
}

# status [ID]
status() {
  local state=idle same=1
  [[ ! ${1:-} || $1 == "$(cat id 2>/dev/null)" ]] || same=
  if running; then
    if [[ $same ]]; then state=running; else state=busy; fi
  elif [[ ! -f installed ]]; then
    state=uninstalled
  elif [[ $same && -s status ]]; then
    case $(cat status) in
      0) state=finished ;;
      130 | 143) state=stopped ;;
      *) state=failed ;;
    esac
  fi
  echo "evisum-job: $state"
}

# logs TAIL_OPTION...
logs() {
  touch log
  tail "$@" log | sed -u "s/^/[${HOSTNAME##*-}] /"
}

"$@"; exit # On one line: an install may replace this file while it runs.
