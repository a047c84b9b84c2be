#!/bin/bash
set -exo pipefail

LD_PRELOAD=$(echo "$PREFIX"/targets/*-linux/lib/stubs/libcuda.so)
export LD_PRELOAD

python - <<EOF
import flashinfer_jit_cache
providers = flashinfer_jit_cache.get_jit_cache_providers()
print(providers)
assert len(providers) == 1, providers
EOF
