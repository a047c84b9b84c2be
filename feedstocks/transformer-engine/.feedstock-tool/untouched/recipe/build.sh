#!/bin/bash
set -exo pipefail

# replace_or_fail OLD NEW FILE...: replaces literal text, and fails if a file doesn't hold it.
replace_or_fail() (
  set +x
  for file in "${@:3}"; do
    text=$(cat "${file}" && echo .) || exit
    text=${text%.}
    if [[ "${text}" != *"$1"* ]]; then
      echo "${file} does not hold the text to replace: $1" >&2
      exit 1
    fi
    text=${text//"$1"/"$2"}
    printf '%s' "${text}" >"${file}"
  done
)

# With PTX, a later card still computes right.
export NVCC_APPEND_FLAGS="${NVCC_APPEND_FLAGS:-} -gencode=arch=compute_${CUDA_CAPABILITY//./},code=compute_${CUDA_CAPABILITY//./}"

export NVTE_RELEASE_BUILD="0"
export NVTE_NO_LOCAL_VERSION="1"
export NVTE_USE_PYTORCH_TRITON="0"
export NVTE_FRAMEWORK="jax,pytorch"
export NVTE_CMAKE_EXTRA_ARGS="-DCUDNN_FRONTEND_INCLUDE_DIR:STRING=${SP_DIR}/include"
export NVTE_UB_WITH_MPI="0"
export MPI_HOME=""
export NVTE_ENABLE_NVSHMEM="0"
export NVSHMEM_HOME=""

replace_or_fail "pybind11[global]" "pybind11" pyproject.toml
replace_or_fail '"pip", "torch>=2.1", "jax>=0.5.0", "flax>=0.7.1"' "" pyproject.toml

export CUDACXX="${BUILD_PREFIX}/bin/nvcc"

export NVTE_BUILD_MAX_JOBS="${CPU_COUNT}"

"${PYTHON}" -m pip install . -vv --no-deps --no-build-isolation
rm -rf "${SP_DIR:?}/tests" "${SP_DIR:?}/test"
