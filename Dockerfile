# Two images: `--target client` holds tacit, and the default holds only analytics-server.
FROM rust:1-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --bin tacit --bin analytics-server

FROM debian:bookworm-slim AS base
RUN useradd --uid 10001 tacit && install -d -o tacit -m 700 /data /keys
USER 10001

FROM base AS client
COPY --from=build /source/target/release/tacit /usr/local/bin/
WORKDIR /tables
ENTRYPOINT ["tacit"]

FROM base AS server
COPY --from=build /source/target/release/analytics-server /usr/local/bin/
EXPOSE 8000
ENTRYPOINT ["analytics-server"]
CMD ["--listen", "0.0.0.0:8000", "--data-dir", "/data"]
