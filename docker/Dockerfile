# Three targets: web (no torch), worker (CUDA) and proxy. Build from the repository's root:
#   docker build --file docker/Dockerfile --target web .

FROM python:3.11-slim-bookworm AS base
ENV PYTHONUNBUFFERED=1 PIP_NO_CACHE_DIR=1 PIP_ROOT_USER_ACTION=ignore
ENV DIPTYCH_HOME=/data HF_HOME=/models/huggingface TORCH_HOME=/models/torch XDG_CACHE_HOME=/models/cache
# A new volume takes its owner from the folder that it covers.
RUN useradd --uid 10001 --create-home diptych && install -d -o diptych -g diptych -m 700 /data /models
WORKDIR /home/diptych
ENTRYPOINT ["diptych"]

FROM base AS web
RUN --mount=target=/source pip install --constraint /source/constraints.txt '/source[s3]'
USER diptych
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=10s --start-period=60s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/health', timeout=8)"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8000"]

# PyTorch's Linux wheels bring their own CUDA libraries, and NVIDIA's container toolkit lends the host's driver.
FROM base AS worker
RUN --mount=target=/source pip install --constraint /source/constraints.txt '/source[metrics,s3]'
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER diptych
HEALTHCHECK --interval=60s --timeout=30s --start-period=120s CMD ["diptych", "doctor", "--worker"]
CMD ["worker"]

FROM caddy:2.11-alpine AS proxy
RUN adduser -D -u 10002 proxy && chown -R proxy /data /config
COPY docker/Caddyfile /etc/caddy/Caddyfile
USER proxy
HEALTHCHECK --interval=10s --timeout=5s CMD ["nc", "-z", "127.0.0.1", "443"]
