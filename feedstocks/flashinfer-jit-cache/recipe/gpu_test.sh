#!/bin/bash
set -exo pipefail

cd "${SRC_DIR}"

python "${RECIPE_DIR}/files/gpu_test.py"
