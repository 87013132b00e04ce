# Two replicas on PostgreSQL, at 127.0.0.1:7420 and :7421.
#
#   export FERMATA_ADMIN_TOKEN=… POSTGRES_PASSWORD=…
#   docker compose -f deploy/docker/compose.yaml up
#
# Put a TLS proxy in front of both. The database here has no standby.
name: fermata

x-replica: &replica
  build: ../..
  command: [serve, --quiet, --listen, ":7420", --data, /data, --config, /etc/fermata/fermata.yaml]
  environment:
    FERMATA_ADMIN_TOKEN: ${FERMATA_ADMIN_TOKEN:?set it to a long random string}
    FERMATA_DB: postgres://fermata@database/fermata?sslmode=disable
    PGPASSWORD: ${POSTGRES_PASSWORD:?set it to a long random string}
  volumes:
    - key:/data # the replicas share the signing key
    - ../fermata.yaml:/etc/fermata/fermata.yaml:ro
  depends_on:
    database: {condition: service_healthy}
  restart: unless-stopped

services:
  gate-a:
    <<: *replica
    ports: ["127.0.0.1:7420:7420"]
  gate-b:
    <<: *replica
    ports: ["127.0.0.1:7421:7420"]
  database:
    image: postgres:17
    environment:
      POSTGRES_USER: fermata
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to a long random string}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, fermata]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  key:
  database:
