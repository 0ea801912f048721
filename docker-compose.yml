# `docker compose up` runs one service. `docker compose up gateway` runs the cluster of docs/deployment.md.

x-hardened: &hardened
  init: true
  restart: unless-stopped
  cap_drop:
    - ALL
  security_opt:
    - no-new-privileges:true

x-access: &access
  # Unset, an admin token is generated: docker compose exec clickodds clickodds token
  CLICKODDS_TOKEN: ${CLICKODDS_TOKEN:-}
  CLICKODDS_SCORING_TOKEN: ${CLICKODDS_SCORING_TOKEN:-}
  CLICKODDS_REQUIRED_MODELS: ${CLICKODDS_REQUIRED_MODELS:-}

x-bucket-keys: &bucket-keys
  AWS_ACCESS_KEY_ID: clickodds
  AWS_SECRET_ACCESS_KEY: &password ${CLUSTER_PASSWORD:-clickodds}

x-inside: &inside
  profiles: [cluster]
  networks: [inside]
  restart: unless-stopped

x-member: &member
  <<: [*hardened, *inside]
  build:
    context: .
    args:
      REQUIREMENTS: extras
  environment:
    <<: [*access, *bucket-keys]
    AWS_ENDPOINT_URL: http://storage:8333
    PGPASSWORD: *password
    CLICKODDS_DATABASE_URL: postgresql://clickodds@database/clickodds
    CLICKODDS_STORAGE_URL: s3://clickodds/state
    CLICKODDS_SOURCE_PREFIXES: s3://clickodds/logs
    CLICKODDS_DASK_SCHEDULER: tcp://dask-scheduler:8786
  depends_on:
    database:
      condition: service_healthy
    storage:
      condition: service_started

services:
  clickodds:
    <<: *hardened
    build: .
    ports:
      - "127.0.0.1:8000:8000"
    volumes:
      - state:/data
    environment: *access

  gateway:
    <<: *inside
    image: caddy:2
    command: caddy reverse-proxy --from :8080 --to replica:8000
    networks: [default, inside]
    ports:
      - "127.0.0.1:8080:8080"
    depends_on: [replica, trainer, dask-worker]

  replica:
    <<: *member
    command: clickodds serve --host 0.0.0.0 --no-trainer
    scale: 2
    # On one host they can share a state folder, and so a generated token and their metrics.
    volumes:
      - replicas:/data

  trainer:
    <<: *member
    command: clickodds worker
    scale: 2
    healthcheck:
      disable: true

  dask-scheduler:
    <<: *member
    command: dask scheduler --no-dashboard
    healthcheck:
      disable: true

  dask-worker:
    <<: *member
    command: dask worker tcp://dask-scheduler:8786 --no-dashboard --local-directory /data
    scale: 2
    depends_on: [dask-scheduler]
    healthcheck:
      disable: true

  database:
    <<: *inside
    image: postgres:17
    environment:
      POSTGRES_USER: clickodds
      POSTGRES_PASSWORD: *password
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: pg_isready --host 127.0.0.1 --username clickodds
      interval: 2s
      retries: 30

  storage:
    <<: *inside
    image: chrislusf/seaweedfs:4.18
    command: server -s3 -dir=/data -ip.bind=0.0.0.0 -master.peers=none -volume.max=0 -master.volumeSizeLimitMB=1000
    environment: *bucket-keys
    volumes:
      - storage:/data

networks:
  inside:
    internal: true

volumes:
  state:
  replicas:
  database:
  storage:
