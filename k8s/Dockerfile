# One image for Ray, MLflow, the dashboard and `prepare`. From the repository's root:
#   docker build -f k8s/Dockerfile -t goodhart-study:0.3.0 .
FROM python:3.11-slim

# PyPI's torch brings CUDA 13. For an older driver or card, or for none, name one of PyTorch's own indexes:
#   --build-arg TORCH_INDEX=https://download.pytorch.org/whl/cu126
ARG TORCH_INDEX=

# Ray and every other version come from constraints.txt.
COPY . /src
RUN pip install --no-cache-dir --constraint /src/constraints.txt ${TORCH_INDEX:+--index-url $TORCH_INDEX} torch \
    && pip install --no-cache-dir --constraint /src/constraints.txt "/src[images,postgres]" \
    && rm -r /src

# The file keeps Ray from asking cloud metadata addresses, and the variables switch off usage reports.
RUN useradd --uid 1000 --create-home goodhart && echo '{}' > /home/goodhart/ray_bootstrap_config.yaml
ENV HOME=/home/goodhart \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=disabled: \
    MLFLOW_DISABLE_TELEMETRY=true \
    MLFLOW_MODEL_CATALOG_URI=""

# On a card, torch would hand some products to Triton, which needs a C compiler. This image has none.
ENV TORCH_DISABLE_NATIVE_JIT=1

# GKE mounts the driver here. Elsewhere NVIDIA's container toolkit adds the parts of it that the last line names.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    PATH=$PATH:/usr/local/nvidia/bin \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility

USER 1000
WORKDIR /home/goodhart
