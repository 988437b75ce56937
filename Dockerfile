# One image for the client, the scheduler and the workers.
#   docker build -t gpuxai .
#   docker build -t gpuxai:cuda --build-arg EXTRAS='[cuda13]' .
# The extras bring CUDA's libraries as wheels. The host needs only the driver and NVIDIA's container toolkit.
FROM python:3.12-slim

ARG EXTRAS=""
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists/*
COPY pyproject.toml README.md LICENSE /src/
COPY gpuxai /src/gpuxai
RUN pip install --no-cache-dir "/src${EXTRAS}" && rm -rf /src

RUN useradd --create-home --uid 1000 gpuxai
USER gpuxai
WORKDIR /home/gpuxai
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
CMD ["gpuxai", "--help"]
