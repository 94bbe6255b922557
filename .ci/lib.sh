# shellcheck shell=bash
# What the steps share. A step that sources this stops at its first error, and has $SCRATCH until it exits.
set -euo pipefail

SCRATCH=$(mktemp -d)
worker_pid=
clean_up() {
  if [[ $worker_pid ]]; then kill "$worker_pid" && wait "$worker_pid"; fi
  rm -rf "$SCRATCH"
}
trap clean_up EXIT

# start_worker PROGRAM [FLAG...] starts a worker on free ports, points TASKBRIEF_NATS at it, and sets WORKER_HTTP.
start_worker() {
  local log=$SCRATCH/worker.log
  : >"$log"
  env -u TASKBRIEF_NATS "$@" --data "$SCRATCH/data" --listen 127.0.0.1:0 --http 127.0.0.1:0 --log-format json 2>"$log" &
  worker_pid=$!
  for _ in {1..600}; do
    TASKBRIEF_NATS=$(sed -n 's/.*"msg":"ready","nats":"\([^"]*\)".*/\1/p' "$log")
    if [[ $TASKBRIEF_NATS ]]; then
      WORKER_HTTP=$(sed -n 's/.*"msg":"ready".*"http":"\([^"]*\)".*/\1/p' "$log")
      export TASKBRIEF_NATS WORKER_HTTP
      return
    fi
    kill -0 "$worker_pid" || break
    sleep 0.1
  done
  cat "$log" >&2
  return 1
}

# conda_tool NAME VERSION puts conda-forge's build of a program on the PATH. Without micromamba, an installed one will do.
conda_tool() {
  local prefix=$TOOLS/$1-${2%%=*}
  if [[ ! -x $prefix/bin/$1 ]] && command -v micromamba >/dev/null; then
    micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "$1=$2"
  fi
  PATH=$prefix/bin:$PATH
  command -v "$1" >/dev/null || {
    echo "this step needs $1 $2: install it, or micromamba" >&2
    return 1
  }
}

# check_demo PROGRAM runs a worker's demo outside the checkout.
check_demo() {
  (cd "$SCRATCH" && "$1" --demo) | grep 'Relevance: '
}
