#!/usr/bin/env bash
# A Dask cluster on this machine, until Ctrl-C.
# Whoever reaches a scheduler can run code on it, so all of it is on loopback.
#   cluster/local.sh        a worker for each core
#   cluster/local.sh cuda   a worker for each GPU (needs the cuda12 or cuda13 extra)
set -euo pipefail
port=${PORT:-8786}
loopback=(--host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0)

trap 'kill $(jobs -p) 2>/dev/null; wait' EXIT
dask scheduler "${loopback[@]}" --port "$port" &
if [[ ${1:-cpu} == cuda ]]; then
  dask cuda worker "tcp://127.0.0.1:$port" "${loopback[@]}" &
else
  dask worker "tcp://127.0.0.1:$port" "${loopback[@]}" --nworkers "${WORKERS:-$(nproc)}" --nthreads 1 &
fi
echo "Run gpuxai with --scheduler tcp://127.0.0.1:$port"
wait
