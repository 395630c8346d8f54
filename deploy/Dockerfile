# From the repository's root: docker build -f deploy/Dockerfile -t evalog .
FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv /opt/evalog && /opt/evalog/bin/pip install --no-cache-dir /source

FROM python:3.11-slim
RUN useradd --uid 10001 --create-home evalog && install -d -o evalog -g evalog -m 700 /data
COPY --from=build /opt/evalog /opt/evalog
# With these, a worker too answers /healthz and /metrics.
ENV PATH=/opt/evalog/bin:$PATH EVALOG_DATA_DIR=/data EVALOG_HOST=0.0.0.0 EVALOG_PORT=4318
USER 10001
WORKDIR /home/evalog
VOLUME /data
EXPOSE 4317 4318
HEALTHCHECK --interval=10s --timeout=10s --start-period=60s \
    CMD ["python", "-c", "import os, urllib.request as http; http.urlopen(f'http://127.0.0.1:{os.environ[\"EVALOG_PORT\"]}/healthz')"]
ENTRYPOINT ["evalog"]
CMD ["serve"]
