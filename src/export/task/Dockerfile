FROM docker.io/library/eclipse-temurin:${JDK}-jdk
RUN apt-get update && apt-get install -y --no-install-recommends git patch && rm -rf /var/lib/apt/lists/*
COPY task /opt/task
RUN bash /opt/task/install.sh
RUN useradd --create-home agent && chown -hR agent /testbed && git config --system safe.directory /testbed \
    && ln -s /opt/task/run-tests /usr/local/bin/run-tests
WORKDIR /testbed
