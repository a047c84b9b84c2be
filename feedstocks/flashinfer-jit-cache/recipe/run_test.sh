#!/bin/bash
set -exo pipefail

python - <<EOF
import flashinfer_jit_cache
providers = flashinfer_jit_cache.get_jit_cache_providers()
print(providers)
assert len(providers) == 1, providers
EOF
