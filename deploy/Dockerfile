# From the root of the repository: docker build -f deploy/Dockerfile -t skipwise:0.3.0 .
FROM python:3.11-slim AS build
RUN pip install --no-cache-dir uv==0.13.15 && uv venv /opt/skipwise
COPY . /source
WORKDIR /source
# The CPU build of torch is several gigabytes smaller, and the batch agent trains on the CPU.
RUN uv pip install --no-cache --compile-bytecode --python /opt/skipwise --torch-backend cpu --constraints constraints.txt . \
    && install deploy/entrypoint.sh /opt/skipwise/bin/ \
    && NUMBA_CACHE_DIR=/tmp/compiled /opt/skipwise/bin/entrypoint.sh /opt/skipwise/bin/python -P -m skipwise.models.steps.warm_up \
    && chmod -R a+rX /tmp/compiled && mv /tmp/compiled /opt/skipwise/kernels

FROM python:3.11-slim
COPY --from=build /opt/skipwise /opt/skipwise
RUN useradd --uid 10001 --create-home --home-dir /data skipwise
USER 10001
WORKDIR /data
# /data and /tmp are all that must be writable.
ENV PATH=/opt/skipwise/bin:$PATH \
    HOME=/data \
    SKIPWISE_WEB_HOST=0.0.0.0 \
    SKIPWISE_WEB_PORT=6066
EXPOSE 6066
HEALTHCHECK --start-period=180s --interval=15s --timeout=10s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:6066/readyz')"]
ENTRYPOINT ["entrypoint.sh", "skipwise"]
CMD ["worker", "--data-dir", "/data/worker", "--log-format", "json"]
