# Two nodes and three graders on one host. docs/operating.md says what .env and secrets/ must hold.
name: holdback

x-holdback: &holdback
  image: holdback
  build: { context: .., dockerfile: deploy/Dockerfile }
  pull_policy: build
  init: true
  restart: unless-stopped
  stop_grace_period: 30s

x-node: &node
  <<: *holdback
  command: serve --listen 0.0.0.0:8402 --deployment /run/secrets/deployment --wallet /run/secrets/wallet --behind-proxy
  environment:
    HOLDBACK_DATA: /data
    HOLDBACK_RPC_URL: ${RPC_URL:?}
    HOLDBACK_PASSWORD_FILE: /run/secrets/password
    HOLDBACK_DATABASE: postgres://holdback:${POSTGRES_PASSWORD:?}@postgres/holdback
    HOLDBACK_QUEUE: nats://node:${NATS_NODE_PASSWORD:?}@nats:4222
    HOLDBACK_BLOBS: s3://holdback
    AWS_ENDPOINT_URL: http://s3:9000
    AWS_ACCESS_KEY_ID: holdback
    AWS_SECRET_ACCESS_KEY: ${S3_PASSWORD:?}
  secrets: [deployment, wallet, password]
  networks: [default, storage, queue]
  depends_on:
    postgres: { condition: service_healthy }
    s3: { condition: service_started }
    nats: { condition: service_started }
  healthcheck:
    test: curl -fsS http://127.0.0.1:8402/healthz

# It reaches the queue and nothing else.
x-grader: &grader
  <<: *holdback
  command: grader --data /data
  environment:
    HOLDBACK_QUEUE: nats://grader:${NATS_GRADER_PASSWORD:?}@nats:4222
    HOLDBACK_VERIFIER: ${VERIFIER:?}
  networks: [queue]
  depends_on: [nats]
  # The sandbox makes user namespaces and mounts its own /proc, which Docker's profiles forbid.
  security_opt: [seccomp=unconfined, apparmor=unconfined, systempaths=unconfined]
  mem_limit: 10g

services:
  node-1: { <<: *node, ports: ["127.0.0.1:8402:8402"], volumes: ["node-1:/data"] }
  node-2: { <<: *node, ports: ["127.0.0.1:8403:8402"], volumes: ["node-2:/data"] }
  grader-1: { <<: *grader, volumes: ["grader-1:/data"] }
  grader-2: { <<: *grader, volumes: ["grader-2:/data"] }
  grader-3: { <<: *grader, volumes: ["grader-3:/data"] }

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: holdback
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    networks: [storage]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: pg_isready --host 127.0.0.1 --username holdback
      interval: 5s

  nats:
    image: nats:2.9
    restart: unless-stopped
    command: --config /etc/holdback/nats.conf --jetstream --store_dir /data
    environment:
      NATS_NODE_PASSWORD: ${NATS_NODE_PASSWORD:?}
      NATS_GRADER_PASSWORD: ${NATS_GRADER_PASSWORD:?}
    networks: [queue]
    volumes: ["./nats.conf:/etc/holdback/nats.conf:ro", "nats:/data"]

  s3:
    image: minio/minio:RELEASE.2025-01-20T14-49-07Z
    restart: unless-stopped
    entrypoint: [sh, -c, "mkdir -p /data/holdback && exec minio server /data"]
    environment:
      MINIO_ROOT_USER: holdback
      MINIO_ROOT_PASSWORD: ${S3_PASSWORD:?}
    networks: [storage]
    volumes: ["s3:/data"]

networks:
  storage: { internal: true }
  queue: { internal: true }

secrets:
  deployment: { file: secrets/deployment.json }
  wallet: { file: secrets/wallet.json }
  password: { file: secrets/password }

volumes: { node-1: {}, node-2: {}, grader-1: {}, grader-2: {}, grader-3: {}, postgres: {}, nats: {}, s3: {} }
