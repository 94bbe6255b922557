# One NATS server and two workers: docker compose up --build --wait
# More workers: docker compose up --detach --scale worker=4
# It needs Compose 2.23.1 or later. The ports are published on loopback, where every user of the machine reaches them. So the
# server asks for TASKBRIEF_TOKEN, which every command reads too: export TASKBRIEF_TOKEN=$(openssl rand -hex 16)
name: taskbrief

services:
  nats:
    image: nats:2.15-alpine
    command: [--config, /etc/nats/taskbrief.conf]
    configs:
      - source: nats
        target: /etc/nats/taskbrief.conf
    ports:
      - 127.0.0.1:4222:4222
    volumes:
      - stream:/data
    healthcheck:
      test: [CMD, wget, -q, -Y, "off", -O, /dev/null, "http://127.0.0.1:8222/healthz"]
      interval: 5s
      timeout: 3s
      start_period: 60s
    restart: unless-stopped

  worker:
    build: .
    environment:
      TASKBRIEF_NATS: nats://nats:4222
      # These are passed on from the shell, or from .env, if they are set there.
      TASKBRIEF_TOKEN:
      TASKBRIEF_INSPECTOR_TOKEN:
      TASKBRIEF_INSPECTOR_HOSTS:
      TASKBRIEF_API:
      TASKBRIEF_API_TOKEN:
      TASKBRIEF_API_HOSTS:
    depends_on:
      nats:
        condition: service_healthy
    deploy:
      replicas: 2
    ports:
      # Each replica gets a free port: docker compose port --index 1 worker 8090
      - 127.0.0.1::8090
    volumes:
      # Unnamed, so that each replica has its own. It holds only indexes, which are rebuilt from the stream.
      - /data
    read_only: true
    tmpfs:
      - /tmp
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 30s
    restart: unless-stopped

configs:
  nats:
    content: |
      http: 127.0.0.1:8222
      authorization { token: "${TASKBRIEF_TOKEN:?export a secret for the server and its clients, or any user of this machine could read every session}" }
      jetstream {
        store_dir: /data
        # An event is acknowledged only once it is on disk.
        sync_interval: always
      }

volumes:
  stream:
