# UNTESTED: this file has never been started. `make integration` runs the same commands and settings without containers.
#
#   PASSWORD=at-least-8-letters docker compose -f deploy/compose.yaml up --build
#
# The UI is at http://127.0.0.1:3000, and files put in deploy/landing/ are ingested. See docs/guides/operations.md.
name: sediment

x-sediment: &sediment
  build: { context: .., dockerfile: deploy/Dockerfile }
  restart: unless-stopped
  environment:
    SEDIMENT_LAKEHOUSE: s3://sediment/lakehouse
    SEDIMENT_LANDING: /landing
    SEDIMENT_POSTGRES_URL: postgresql://sediment:${PASSWORD:?choose a password of letters and digits}@postgres/sediment
    SEDIMENT_CELERY_BROKER: redis://:${PASSWORD}@redis/0
    SEDIMENT_ALLOWED_CLONE_HOSTS: ${SEDIMENT_ALLOWED_CLONE_HOSTS:-github.com}
    AWS_ENDPOINT_URL: http://minio:9000
    AWS_ALLOW_HTTP: "true"
    AWS_REGION: us-east-1
    AWS_ACCESS_KEY_ID: sediment-admin
    AWS_SECRET_ACCESS_KEY: ${PASSWORD}
    DAGSTER_HOME: /dagster
  volumes:
    - dagster:/dagster
    - ./landing:/landing:ro
  depends_on:
    setup: { condition: service_completed_successfully }
    redis: { condition: service_started }

services:
  setup: # creates the lakehouse, Dagster's tables, dagster.yaml and workspace.yaml
    <<: *sediment
    command: sediment home
    restart: "no"
    depends_on:
      postgres: { condition: service_healthy }
      minio: { condition: service_healthy }
  webserver:
    <<: *sediment
    command: dagster-webserver --workspace /dagster/workspace.yaml --host 0.0.0.0 --port 3000
    ports: ["127.0.0.1:3000:3000"] # Dagster has no login
  daemon:
    <<: *sediment
    command: dagster-daemon run --workspace /dagster/workspace.yaml
  worker:
    <<: *sediment
    command: sediment worker
    deploy: { replicas: 2 }

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment: { POSTGRES_USER: sediment, POSTGRES_PASSWORD: "${PASSWORD}" }
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck: { test: "pg_isready --host 127.0.0.1 --username sediment", interval: 2s, retries: 30 }
  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --requirepass, "${PASSWORD}"]
  minio:
    image: quay.io/minio/minio:RELEASE.2025-01-20T14-49-07Z
    restart: unless-stopped
    entrypoint: [sh, -c, mkdir -p /data/sediment && exec minio server /data] # a folder is a bucket
    environment: { MINIO_ROOT_USER: sediment-admin, MINIO_ROOT_PASSWORD: "${PASSWORD}", MINIO_UPDATE: "off" }
    volumes: [minio:/data]
    healthcheck: { test: mc ready local, interval: 2s, retries: 30 }

volumes: { dagster: {}, postgres: {}, minio: {} }
