# From the repository's root: docker build --file assets/deploy/Dockerfile --tag guardian .
# Mount a config at /etc/guardian/guardian.toml. For the port to be reached, it must set
# server.listen = "0.0.0.0:7337", and server.tls or server.behind_proxy.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked

FROM debian:bookworm-slim
# git is for the source of recent changes. Add what your MCP servers need, such as Node.js or Python.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home --home-dir /var/lib/guardian guardian
COPY --from=build /source/target/release/guardian /usr/local/bin/guardian
USER 10001
ENV GUARDIAN_CONFIG=/etc/guardian/guardian.toml GUARDIAN_DATA_DIR=/var/lib/guardian
VOLUME /var/lib/guardian
EXPOSE 7337
ENTRYPOINT ["guardian"]
CMD ["serve"]
