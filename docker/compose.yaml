# A public installation on one machine. docs/hosting.md walks through it.
name: diptych

x-service: &service
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local

x-diptych: &diptych
  <<: *service
  init: true
  env_file: .env
  environment:
    DIPTYCH_URL: https://${DIPTYCH_DOMAIN:?Set DIPTYCH_DOMAIN in docker/.env}
    DATABASE_URL: postgres://diptych:${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in docker/.env}@postgres/diptych
    CELERY_BROKER_URL: redis://:${REDIS_PASSWORD:?Set REDIS_PASSWORD in docker/.env}@redis/0
  volumes:
    - home:/data
    - models:/models
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}

services:
  proxy:
    <<: *service
    build: {context: .., dockerfile: docker/Dockerfile, target: proxy}
    cap_add: [NET_BIND_SERVICE]
    environment:
      DIPTYCH_DOMAIN: ${DIPTYCH_DOMAIN:?Set DIPTYCH_DOMAIN in docker/.env}
    ports: ["80:80", "443:443", "443:443/udp"]
    networks: [public]
    volumes:
      - certificates:/data
    depends_on:
      web: {condition: service_healthy}

  web:
    <<: *diptych
    build: {context: .., dockerfile: docker/Dockerfile, target: web}
    networks: [default, public]

  worker:
    <<: *diptych
    profiles: [gpu]
    build: {context: .., dockerfile: docker/Dockerfile, target: worker}
    stop_grace_period: 30s
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}

  postgres:
    <<: *service
    image: postgres:17-bookworm
    user: postgres
    command: [postgres, -c, max_connections=200]
    shm_size: 256mb
    environment:
      POSTGRES_USER: diptych
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in docker/.env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the server that sets up a new database answers on the socket and then stops.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=diptych]
      interval: 5s
      start_period: 60s

  redis:
    <<: *service
    image: redis:7-alpine
    user: redis
    # Jobs are kept in the database, so no message needs saving.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?Set REDIS_PASSWORD in docker/.env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?Set REDIS_PASSWORD in docker/.env}
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 5s

networks:
  public:
    # Without it Docker relays IPv6 visitors from its own address, and they all share one limit on new raters.
    enable_ipv6: true

volumes:
  certificates:
  database:
  home:
  models:
