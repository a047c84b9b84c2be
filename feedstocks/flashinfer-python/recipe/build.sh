#!/bin/bash
set -exo pipefail

# Keep the build backend from installing wheels, and from compiling its optional NIXL backend.
export FLASHINFER_BUILD_NO_PIP=1
export BUILD_NVEP=0

"${PYTHON}" -m pip install . -vv --no-deps --no-build-isolation
