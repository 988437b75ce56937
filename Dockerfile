# One image for the client, the scheduler and the workers.
#   docker build -t gpuxai:cpu .
#   docker build -t gpuxai:cuda13 --build-arg EXTRAS=cuda13 .
# The extras bring CUDA's libraries as wheels. The host needs only the driver and NVIDIA's container toolkit.
FROM python:3.12-slim

RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists/*
ARG EXTRAS=""
COPY pyproject.toml README.md LICENSE /src/
COPY gpuxai /src/gpuxai
RUN pip install --no-cache-dir "/src[s3${EXTRAS:+,$EXTRAS}]" && rm -rf /src

RUN useradd --create-home --uid 1000 gpuxai
# A number, so that Kubernetes can tell that it is not root.
USER 1000:1000
WORKDIR /home/gpuxai
# Caches are in /tmp, which any user that the container is run as can write.
ENV NUMBA_CACHE_DIR=/tmp/cache/numba \
    MPLCONFIGDIR=/tmp/cache/matplotlib \
    CUPY_CACHE_DIR=/tmp/cache/cupy \
    CUDA_CACHE_PATH=/tmp/cache/cuda \
    XDG_CACHE_HOME=/tmp/cache \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
CMD ["gpuxai", "--help"]
