#!/usr/bin/env bash
# A Dask cluster on this machine, until Ctrl-C.
# Whoever reaches a scheduler can run code on it, so all of it is on loopback.
#   cluster/local.sh           a worker for each core
#   cluster/local.sh cuda      a worker for each GPU (needs the cuda12 or cuda13 extra)
#   TLS=tls cluster/local.sh   with the folder of certificates.sh, which keeps the machine's other users out
set -euo pipefail
port=${PORT:-8786}
protocol=tcp
loopback=(--host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0)
cores=$(env -u OMP_NUM_THREADS -u OMP_THREAD_LIMIT nproc) # nproc obeys these two

case ${1:-cpu} in
  cpu) worker=(dask worker --nworkers "${WORKERS:-$cores}" --nthreads 1) ;;
  cuda) worker=(dask cuda worker) ;;
  *) echo "usage: local.sh [cpu|cuda]" >&2 && exit 2 ;;
esac
scheduler=(dask scheduler --port "$port")
if [[ -n ${TLS:-} ]]; then
  protocol=tls
  scheduler+=(--tls-ca-file "$TLS/ca.pem" --tls-cert "$TLS/scheduler.pem" --tls-key "$TLS/scheduler.key")
  worker+=(--tls-ca-file "$TLS/ca.pem" --tls-cert "$TLS/worker.pem" --tls-key "$TLS/worker.key")
fi

trap 'kill $(jobs -p) 2>/dev/null; wait' EXIT
"${scheduler[@]}" --protocol "$protocol" "${loopback[@]}" &
"${worker[@]}" "$protocol://127.0.0.1:$port" "${loopback[@]}" &
echo "Run gpuxai with --scheduler $protocol://127.0.0.1:$port"
wait
