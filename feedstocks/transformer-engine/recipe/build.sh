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

# CMake keeps the PTX by itself. A plain target for every file would reach those that need an `a` form.
export NVTE_RELEASE_BUILD="0"
export NVTE_NO_LOCAL_VERSION="1"
export NVTE_USE_PYTORCH_TRITON="0"
export NVTE_FRAMEWORK="jax,pytorch"
# The submodule has the headers that this release was written for, and later releases take no others.
export NVTE_CMAKE_EXTRA_ARGS="-DCUDNN_FRONTEND_INCLUDE_DIR:STRING=${SRC_DIR}/3rdparty/cudnn-frontend/include"
export NVTE_UB_WITH_MPI="0"
export MPI_HOME=""
export NVTE_ENABLE_NVSHMEM="0"
export NVSHMEM_HOME=""

# Without this later upstream commit, CMake fails when the only target is 10.0 or newer.
if ((${NVTE_CUDA_ARCHS//[af]/} >= 100)); then
  git cherry-pick --no-commit fca261ecd09c318d22e7eeebda79632eed8cb9e4
fi

replace_or_fail "pybind11[global]" "pybind11" pyproject.toml
replace_or_fail '"pip", "torch>=2.1", "jax>=0.5.0", "flax>=0.7.1"' "" pyproject.toml

export CUDACXX="${BUILD_PREFIX}/bin/nvcc"

export NVTE_BUILD_MAX_JOBS="${CPU_COUNT}"

"${PYTHON}" -m pip install . -vv --no-deps --no-build-isolation
rm -rf "${SP_DIR:?}/tests" "${SP_DIR:?}/test"
