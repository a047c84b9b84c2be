#!/bin/bash
set -exo pipefail

cd "${SRC_DIR}"

CUDA_TILE_BENCHMARK_GPU_NAME="$(python -c 'import torch; print(torch.cuda.get_device_name(0))')"
export CUDA_TILE_BENCHMARK_GPU_NAME

python -m pytest --ignore-glob=experimental -k 'not (int64_index) and not (64K-16K) and not (1G-1G-f32) and not (1G-1Mx1K-f32) and not (1G-8Mx128-f32) and not (1G-32Mx32-f32)' --benchmark-disable
