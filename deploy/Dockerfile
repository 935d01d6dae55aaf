# UNTESTED: this image has never been built. See compose.yaml.
FROM python:3.11-slim-bookworm
RUN apt-get update && apt-get install --yes --no-install-recommends git openssh-client && pip install uv
WORKDIR /app
COPY pyproject.toml uv.lock README.md ./
COPY sediment_assets sediment_assets
COPY sediment_resources sediment_resources
RUN uv sync --frozen --no-dev --extra celery
ENV PATH=/app/.venv/bin:$PATH
