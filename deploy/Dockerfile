# One image for nodes and graders. A task is pinned with a grader's tools, so add yours here and run the same image everywhere.
FROM rust:1.95-bookworm AS build
COPY . /source
RUN cargo install --locked --path /source/crates/cli --root /out

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl git nodejs python3 python3-pytest \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --system --uid 8402 --home-dir /data holdback \
    && install --directory --owner holdback --mode 700 /data
COPY --from=build /out/bin/holdback /usr/local/bin/
USER holdback
WORKDIR /data
ENTRYPOINT ["holdback"]
