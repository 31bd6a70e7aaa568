# Untested. From the top of the repository: docker build -f docs/Dockerfile -t regminer .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --features cluster --path . --root /usr/local

FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends bubblewrap ca-certificates && rm -rf /var/lib/apt/lists/*
COPY --from=build /usr/local/bin/regminer /usr/local/bin/
RUN useradd --create-home regminer
USER regminer
ENTRYPOINT ["regminer"]
CMD ["worker"]
