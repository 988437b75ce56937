# A scheduler, CPU and GPU workers, and a report on them. In this folder, with model.ubj and holdout/ in $DATA:
#   ./certificates.sh tls
#   export DATA=/path/to/files RUN_AS=$(id -u):$(id -g)
#   docker compose up --build --detach     for GPUs too: export EXTRAS=cuda13 COMPOSE_PROFILES=gpu
#   docker compose run --rm report
# No port is published. The host can still reach a container's address, so all traffic is TLS.
name: gpuxai

x-member: &member
  # One image for all, because RAPIDS pins Dask, and a cluster's members need the same version.
  image: gpuxai:${EXTRAS:-cpu}
  pull_policy: never
  user: ${RUN_AS:-1000:1000}
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes:
    - ./tls:/tls:ro
    - ${DATA:?set DATA to the folder with the model and the rows}:/data
  environment:
    DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION: "True"
    DASK_DISTRIBUTED__COMM__TLS__CA_FILE: /tls/ca.pem
    DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__CERT: /tls/scheduler.pem
    DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__KEY: /tls/scheduler.key
    DASK_DISTRIBUTED__COMM__TLS__WORKER__CERT: /tls/worker.pem
    DASK_DISTRIBUTED__COMM__TLS__WORKER__KEY: /tls/worker.key
    DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT: /tls/client.pem
    DASK_DISTRIBUTED__COMM__TLS__CLIENT__KEY: /tls/client.key
    DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT: 120s

# Dask serves HTTP even with --no-dashboard, so each command keeps it on the container's loopback.
services:
  scheduler:
    <<: *member
    build:
      context: ..
      args:
        EXTRAS: ${EXTRAS:-}
    command: dask scheduler --protocol tls --port 8786 --interface eth0 --no-dashboard --dashboard-address 127.0.0.1:0

  cpu-worker:
    <<: *member
    depends_on: [scheduler]
    command: dask worker tls://scheduler:8786 --interface eth0 --no-dashboard --dashboard-address 127.0.0.1:0

  gpu-worker:
    <<: *member
    profiles: [gpu]
    depends_on: [scheduler]
    command: dask cuda worker tls://scheduler:8786 --interface eth0 --no-dashboard --dashboard-address 127.0.0.1:0
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: all, capabilities: [gpu]}

  report:
    <<: *member
    profiles: [report]
    depends_on: [scheduler]
    command: >-
      gpuxai report --scheduler tls://scheduler:8786
      --model /data/model.ubj --data /data/holdout --target outcome --out /data/review
