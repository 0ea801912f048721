FROM python:3.13-slim AS build
WORKDIR /src
# With "extras", it can use PostgreSQL, S3 and Dask too.
ARG REQUIREMENTS=run
COPY requirements requirements
RUN python -m venv /opt/clickodds && /opt/clickodds/bin/pip install --no-cache-dir --require-hashes -r requirements/$REQUIREMENTS.txt
RUN python -m venv /opt/builder && /opt/builder/bin/pip install --no-cache-dir --require-hashes -r requirements/build.txt
COPY pyproject.toml README.md ./
COPY app app
COPY models models
RUN /opt/builder/bin/hatchling build --target wheel && /opt/clickodds/bin/pip install --no-cache-dir --no-deps dist/*.whl

FROM python:3.13-slim
RUN useradd --create-home --uid 10001 clickodds && install -d -o clickodds -m 700 /data /opt/kernels
COPY --from=build /opt/clickodds /opt/clickodds
# Numba uses only a cache that it can write to, and compiles again there on another kind of processor.
ENV PATH=/opt/clickodds/bin:$PATH CLICKODDS_HOME=/data NUMBA_CACHE_DIR=/opt/kernels
USER 10001
WORKDIR /data
RUN clickodds warm
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)"]
CMD ["clickodds", "serve", "--host", "0.0.0.0", "--port", "8000"]
