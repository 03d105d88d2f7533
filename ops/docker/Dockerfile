# From the root of the checkout: docker build -f ops/docker/Dockerfile -t heartbeat .
FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml README.md ./
COPY actors actors
COPY events events
COPY heartbeat heartbeat
RUN python -m venv /opt/heartbeat && /opt/heartbeat/bin/pip install --no-cache-dir .

FROM python:3.11-slim AS service
COPY --from=build /opt/heartbeat /opt/heartbeat
# A new named volume takes its owner from this folder.
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /workspace heartbeat \
    && install -d -o heartbeat -g heartbeat /workspace
ENV PATH=/opt/heartbeat/bin:$PATH PYTHONUNBUFFERED=1
USER 10001:10001
WORKDIR /workspace
EXPOSE 9871
# It asks wherever the service listens, and goes round any HTTP_PROXY.
HEALTHCHECK --start-period=60s CMD ["python", "-I", "-c", "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open(open('.heartbeat/address').read() + '/healthz', timeout=10)"]
ENTRYPOINT ["heartbeat"]
CMD ["run"]

# For compose.yaml. A new named volume starts as a copy of these files, and stays writable.
FROM service AS demo
COPY --chown=10001:10001 ops/docker/demo/heartbeat.toml ops/docker/demo/heartbeat.json ./

# The last stage is the one that is built by default.
FROM service
