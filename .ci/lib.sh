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
  wait_for_line '"msg":"ready"' "$log"
  use_worker "$log"
}

# wait_for_line TEXT LOG waits until the program that was last started in the background has logged the text.
wait_for_line() {
  for _ in {1..600}; do
    if grep -qF "$1" "$2"; then return; fi
    kill -0 $! || break
    sleep 0.1
  done
  cat "$2" >&2
  return 1
}

# use_worker LOG takes TASKBRIEF_NATS and WORKER_HTTP from a ready worker's log.
use_worker() {
  TASKBRIEF_NATS=$(sed -n 's/.*"msg":"ready","nats":"\([^"]*\)".*/\1/p' "$1")
  WORKER_HTTP=$(sed -n 's/.*"msg":"ready".*"http":"\([^"]*\)".*/\1/p' "$1")
  export TASKBRIEF_NATS WORKER_HTTP
}

# run_page PAGE runs a page's `sh` blocks in this shell, and prints what they print. Each line of a `text` block must be
# among what the block before it printed, though numbers such as scores may differ.
run_page() {
  local blocks block printed=$SCRATCH/printed
  blocks=$(mktemp -d "$SCRATCH/blocks-XXXX")
  awk -v folder="$blocks" '/^```/ { file = $0 == "```" ? "" : sprintf("%s/%04d.%s", folder, NR, substr($0, 4)); next } file { print >file }' "$1"
  for block in "$blocks"/*; do
    if [[ $block == *.sh ]]; then
      # shellcheck source=/dev/null
      source "$block" >"$printed" </dev/null
      cat "$printed"
    elif [[ $block == *.text ]] && tr -d '0-9' <"$block" | grep . | grep -vxFf <(tr -d '0-9' <"$printed") >&2; then
      echo "the lines above, from ${1##*/}, are not among what was printed:" >&2
      cat "$printed" >&2
      return 1
    fi
  done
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
