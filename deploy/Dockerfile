# From the repository's root: docker build -f deploy/Dockerfile -t syncer .

FROM golang:1.26-alpine AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /out/syncer ./cmd/syncer

FROM alpine:3 AS base
# A new named volume takes the owner and mode of the folder that it covers. The cache is open to every
# user, so that `--user` can name the database's owner; the replica in it is private.
RUN adduser -D -H -u 1000 app && install -d -o app -g app /data && install -d -m 1777 /var/cache/syncer

# A stand-in for your application, used only by compose.yaml.
FROM base AS example-app
RUN apk add --no-cache sqlite
COPY deploy/example/app.sh /app.sh
USER 1000:1000
CMD ["sh", "/app.sh", "/data/app.db"]

FROM base AS syncer
COPY --from=build /out/syncer /usr/local/bin/syncer
USER 1000:1000
ENV SYNCER_LISTEN=:4870 SYNCER_REPLICA=/var/cache/syncer/replica
EXPOSE 4870
HEALTHCHECK --interval=5s --start-period=5m CMD ["wget", "-q", "-O", "/dev/null", "http://127.0.0.1:4870/healthz"]
ENTRYPOINT ["syncer"]
