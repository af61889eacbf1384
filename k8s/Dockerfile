# One image for Ray, MLflow, the dashboard and `prepare`. From the repository's root:
#   docker build -f k8s/Dockerfile -t goodhart-study:0.1.0 .
FROM python:3.11-slim

# Ray and every other version come from constraints.txt. On x86-64, torch brings its own CUDA libraries.
COPY . /src
RUN pip install --no-cache-dir --constraint /src/constraints.txt "/src[images,postgres]" \
    && rm -r /src \
    && useradd --uid 1000 --create-home goodhart \
    && echo '{}' > /home/goodhart/ray_bootstrap_config.yaml

# The file above keeps Ray from asking cloud metadata addresses; these switch off usage reports.
ENV HOME=/home/goodhart \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=disabled: \
    MLFLOW_DISABLE_TELEMETRY=true \
    MLFLOW_MODEL_CATALOG_URI=""

USER 1000
WORKDIR /home/goodhart
