import os
import runpy
import sys

os.environ["FLASHINFER_DISABLE_JIT"] = "1"

from flashinfer.jit import env

sys.argv = ["smoke-test", "--provider", env._cuda_architecture_for_device(0)]
runpy.run_path(
    "./scripts/smoke_test_jit_cache_provider.py",
    run_name="__main__",
)
