# A server, two workers and PostgreSQL. Edit config.yaml, put the variables below
# into .env, and run `docker compose up --build`.
name: caulk

x-caulk: &caulk
  image: caulk
  build: {context: .., dockerfile: deploy/Dockerfile}
  environment:
    DATABASE_URL: postgres://caulk:${DATABASE_PASSWORD:?}@database/caulk
    FORGE_TOKEN: ${FORGE_TOKEN:?}
    WEBHOOK_SECRET: ${WEBHOOK_SECRET:?}
    AWS_ACCESS_KEY_ID: ${AWS_ACCESS_KEY_ID:?}
    AWS_SECRET_ACCESS_KEY: ${AWS_SECRET_ACCESS_KEY:?}
  volumes:
    - ./config.yaml:/etc/caulk/config.yaml:ro
    # A volume for each container, since overlayfs cannot be laid over itself.
    - /var/lib/caulk
  depends_on:
    database: {condition: service_healthy}
  restart: unless-stopped
  stop_grace_period: 90s

services:
  server:
    <<: *caulk
    command: [serve, --no-worker, --config, /etc/caulk/config.yaml, --log-format, json]
    ports: ["127.0.0.1:8420:8420"]
    cap_drop: [ALL]
  worker:
    <<: *caulk
    command: [worker, --config, /etc/caulk/config.yaml, --log-format, json]
    # It makes the sandboxes: docs/deploy.md says what that takes.
    privileged: true
    deploy: {replicas: 2}
  database:
    image: postgres:15
    environment:
      POSTGRES_USER: caulk
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?}
    volumes: [database:/var/lib/postgresql/data]
    healthcheck: {test: [CMD, pg_isready, -U, caulk], interval: 5s}
    restart: unless-stopped

volumes:
  database:
