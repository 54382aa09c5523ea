# An application, its leader, a broker, and two followers behind a proxy. See docs/deployment.md.
name: syncer

x-node: &node
  build: { context: .., dockerfile: deploy/Dockerfile, target: syncer }
  restart: unless-stopped
  # Every node needs the same identity settings, so they belong here too.
  environment:
    SYNCER_NATS: nats://${NATS_TOKEN:?set it to a secret of letters and digits}@nats:4222
    SYNCER_QUERIES: /etc/syncer/queries.sql
  ulimits:
    nofile: 131072

services:
  app:
    build: { context: .., dockerfile: deploy/Dockerfile, target: example-app }
    restart: unless-stopped
    init: true
    volumes:
      - data:/data
    healthcheck:
      test: [CMD, sqlite3, -readonly, /data/app.db, SELECT 1 FROM message LIMIT 1]
      interval: 2s

  leader:
    <<: *node
    command: [serve, /data/app.db]
    volumes:
      - data:/data
      - leader-cache:/var/cache/syncer
      - ./example:/etc/syncer:ro
    depends_on:
      app: { condition: service_healthy }

  nats:
    image: nats:2-alpine
    restart: unless-stopped
    command: [--jetstream, --store_dir, /data, --auth, "${NATS_TOKEN}"]
    volumes:
      - nats:/data

  # Each keeps its replica in its own container, as two cannot share a file.
  follower:
    <<: *node
    command: [follow]
    volumes:
      - ./example:/etc/syncer:ro
    deploy:
      replicas: 2

  proxy:
    image: nginx:stable-alpine
    restart: unless-stopped
    # The example has no identity, so it stays on loopback.
    ports:
      - 127.0.0.1:8080:8080
    volumes:
      - ./nginx.conf:/etc/nginx/conf.d/default.conf:ro
    depends_on:
      - follower

volumes:
  data:
  leader-cache:
  nats:
