# The whole stack on one machine. docs/deployment.md has the steps; every password comes from deploy/.env.
name: tidemill

# Each service gets a tag of its own and all share their layers. Builds that write one tag at once collide.
x-tidemill: &tidemill
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  restart: unless-stopped
  init: true

x-dagster: &dagster
  <<: *tidemill
  env_file:  # whatever else builds need, such as HF_ENDPOINT or TIDEMILL_* settings
    - path: .env
      required: false
  environment:
    POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
    AWS_ACCESS_KEY_ID: ${MINIO_ROOT_USER:?set it in deploy/.env}
    AWS_SECRET_ACCESS_KEY: ${MINIO_ROOT_PASSWORD:?set it in deploy/.env}
    GITEA_TOKEN: ${GITEA_TOKEN:-}
    HF_TOKEN: ${HF_TOKEN:-}
    TIDEMILL_WEBHOOK_URL: ${TIDEMILL_WEBHOOK_URL:-}
    TIDEMILL_PDF_PASSWORDS: ${TIDEMILL_PDF_PASSWORDS:-}
    TIDEMILL_TEACHER_API_KEY: ${TIDEMILL_TEACHER_API_KEY:-}
  volumes:
    - state:/state
    - ./dagster.yaml:/state/dagster/dagster.yaml:ro  # the volume would keep the first image's copy for ever
    - ./project:/project:ro
  depends_on:
    postgres:
      condition: service_healthy

services:
  webserver:
    <<: *dagster
    command: dagster-webserver --host 0.0.0.0 --port 3000 --workspace /etc/tidemill/workspace.yaml
    ports: ["127.0.0.1:3000:3000"]

  daemon:
    <<: *dagster
    command: dagster-daemon run --workspace /etc/tidemill/workspace.yaml
    shm_size: 8gb  # the processes of several GPUs talk through /dev/shm, of which Docker gives 64 MB

  serve:
    <<: *dagster
    profiles: [serve]  # it refuses to start without TIDEMILL_API_KEY in deploy/.env
    command: tidemill serve --host 0.0.0.0 --port 8080
    ports: ["127.0.0.1:8080:8080"]

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: dagster
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "dagster"]
      interval: 5s
      retries: 20

  minio:
    image: tidemill-minio
    build:
      dockerfile_inline: |
        FROM mambaorg/micromamba:2
        RUN micromamba install --yes --name base --channel conda-forge minio-server && micromamba clean --all --yes
        RUN mkdir /home/mambauser/data
    restart: unless-stopped
    command: minio server /home/mambauser/data
    environment:
      MINIO_ROOT_USER: ${MINIO_ROOT_USER:?set it in deploy/.env}
      MINIO_ROOT_PASSWORD: ${MINIO_ROOT_PASSWORD:?set it in deploy/.env}
      MINIO_UPDATE: "off"
    volumes: ["minio:/home/mambauser/data"]
    ports: ["127.0.0.1:9000:9000"]

  gitea:
    image: gitea/gitea:1.25-rootless
    restart: unless-stopped
    environment:
      GITEA__security__INSTALL_LOCK: "true"
      GITEA__service__DISABLE_REGISTRATION: "true"
      GITEA__database__DB_TYPE: sqlite3
      GITEA__server__ROOT_URL: http://localhost:3001/
      GITEA__server__DISABLE_SSH: "true"
      GITEA__server__LFS_START_SERVER: "true"
      GITEA__cron_0X2E_update_checker__ENABLED: "false"
    volumes: ["gitea:/var/lib/gitea", "gitea-config:/etc/gitea"]
    ports: ["127.0.0.1:3001:3000"]

  mlflow:
    <<: *tidemill
    command: >-
      mlflow server --host 0.0.0.0 --port 5000 --allowed-hosts mlflow:5000,localhost:5000,127.0.0.1:5000
      --backend-store-uri sqlite:////mlflow/mlflow.db --artifacts-destination /mlflow/artifacts --workers 1
    environment:
      MLFLOW_DISABLE_TELEMETRY: "true"
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"  # its job runners would take a process each, for nothing
    volumes: ["mlflow:/mlflow"]
    ports: ["127.0.0.1:5000:5000"]

volumes:
  state:
  postgres:
  minio:
  gitea:
  gitea-config:
  mlflow:
