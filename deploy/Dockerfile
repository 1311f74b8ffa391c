# From the checkout: docker build --file deploy/Dockerfile --tag tracedock:0.1.0 .
#
# Debian 13, because SCRAM against Kafka 4 needs librdkafka 2.6.1 and Debian 12 has 2.0.2.
FROM debian:trixie-slim AS build
WORKDIR /src
COPY deploy/install-packages.sh deploy/
RUN deploy/install-packages.sh build && pkg-config --print-errors --exists 'rdkafka >= 2.6.1'
COPY . .
RUN deploy/build.sh build -DBUILD_TESTING=OFF && cd build && cpack

FROM debian:trixie-slim
LABEL org.opencontainers.image.title=tracedock org.opencontainers.image.licenses=Apache-2.0
RUN --mount=from=build,source=/src/build,target=/build \
    apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates /build/tracedock_*.deb \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 tracedock \
    && useradd --uid 10001 --gid 10001 --home-dir /nonexistent --shell /usr/sbin/nologin tracedock \
    && install -d -o tracedock -g tracedock /var/spool/tracedock /var/lib/tracedock-archive
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
ENV TRACEDOCK_SPOOL_DIR=/var/spool/tracedock
ENTRYPOINT ["tracedock"]
CMD ["worker"]
