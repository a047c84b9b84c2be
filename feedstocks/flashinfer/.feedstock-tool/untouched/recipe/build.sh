#!/bin/bash
set -exo pipefail

# With PTX, a later card still computes right.
export NVCC_APPEND_FLAGS="${NVCC_APPEND_FLAGS:-} -gencode=arch=compute_${CUDA_CAPABILITY//./},code=compute_${CUDA_CAPABILITY//./}"

rm -rf 3rdparty/cutlass
ln -s "${SRC_DIR}/_sources/cutlass" 3rdparty/cutlass

export CUDACXX="${BUILD_PREFIX}/bin/nvcc"

export FLASHINFER_ENABLE_AOT=1
export TORCH_NVCC_FLAGS="--maxrregcount=64"

"${PYTHON}" -m pip install . -vv --no-deps --no-build-isolation
rm -rf "${SP_DIR:?}/tests" "${SP_DIR:?}/test"
