FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /image/usr/bin/lepus ./cmd/lepus \
 && install -D -m 0644 /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ca-certificates.crt \
 && install -D -m 0644 LICENSE /image/usr/share/doc/lepus/LICENSE \
 && mkdir /data

FROM scratch
LABEL org.opencontainers.image.title="Lepus" \
      org.opencontainers.image.description="AMQP 0-9-1 gateway for Apache Pulsar" \
      org.opencontainers.image.source="https://github.com/lepusmq/lepus" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /image /
COPY --from=build --chown=65532:65532 /data /data
USER 65532:65532
ENV PATH=/usr/bin \
    LEPUS_DATA_DIR=/data \
    LEPUS_AMQP_LISTEN=:5672 \
    LEPUS_AMQPS_LISTEN=:5671 \
    LEPUS_MANAGEMENT_LISTEN=:15672 \
    LEPUS_MANAGEMENT_TLS_LISTEN=:15671 \
    LEPUS_METRICS_LISTEN=:15692
EXPOSE 5671 5672 15671 15672 15692
ENTRYPOINT ["/usr/bin/lepus"]
CMD ["serve"]
