# From the repository's root:
#   docker build -f deploy/Dockerfile -t wayfix .
# That has torch's usual build, which serves on a CPU or, with --gpus all, on a CUDA GPU.
# For a much smaller image without CUDA, add:
#   --build-arg TORCH_INDEX=<the CPU index that PyTorch's install page gives>
FROM python:3.12-slim AS build
RUN apt-get update && apt-get install -y --no-install-recommends g++ && rm -rf /var/lib/apt/lists/*
RUN python -m venv /opt/wayfix
# Or hnswlib is built for this machine's processor, and can crash on another.
ENV PATH=/opt/wayfix/bin:$PATH HNSWLIB_NO_NATIVE=1 PIP_NO_CACHE_DIR=1
ARG TORCH_INDEX=""
RUN pip install ${TORCH_INDEX:+--index-url "$TORCH_INDEX"} torch
COPY . /source
RUN pip install /source

FROM python:3.12-slim
RUN useradd --uid 10001 --create-home wayfix && install -d -o wayfix /labels /tokens /history
COPY --from=build /opt/wayfix /opt/wayfix
ENV PATH=/opt/wayfix/bin:$PATH \
    WAYFIX_HTTP_HOST=0.0.0.0 \
    WAYFIX_HTTP_PORT=8000 \
    WAYFIX_API_HOST=0.0.0.0 \
    WAYFIX_API_PORT=8000 \
    WAYFIX_LABELS_DIR=/labels \
    MPLCONFIGDIR=/tmp/matplotlib \
    NUMBA_CACHE_DIR=/tmp/numba \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 10001
WORKDIR /home/wayfix
EXPOSE 8000
HEALTHCHECK --start-period=60s \
    CMD ["python", "-c", "import urllib.request as web; web.urlopen('http://127.0.0.1:8000/healthz')"]
ENTRYPOINT ["wayfix"]
CMD ["serve"]
