"""Compiles three of FlashInfer's real modules, with FlashInfer's own compiler driver."""

import os
import shutil
import sys
from pathlib import Path

from setuptools import setup

ROOT = Path(__file__).absolute().parent.parent


def compile_modules():
    os.environ["FLASHINFER_CUDA_ARCH_LIST"] = os.environ["FLASHINFER_JIT_CACHE_PROVIDER_ARCH"]
    (ROOT / "flashinfer/data").mkdir(exist_ok=True)
    for name in ("csrc", "include", "3rdparty/cccl", "3rdparty/cutlass", "3rdparty/spdlog"):
        (ROOT / "flashinfer/data" / Path(name).name).symlink_to(ROOT / name)
    sys.path.insert(0, str(ROOT))
    from flashinfer.jit import build_jit_specs, cascade, page, quantization

    modules = [cascade.gen_cascade_module(), page.gen_page_module(), quantization.gen_quantization_module()]
    build_jit_specs(modules, verbose=True)
    for module in modules:
        shutil.copy(module.jit_library_path, PACKAGE)


PACKAGE = "flashinfer_jit_cache_provider"
Path(PACKAGE).mkdir(exist_ok=True)
if "bdist_wheel" in sys.argv:
    compile_modules()
setup(name=PACKAGE, version=os.environ["PKG_VERSION"], packages=[PACKAGE], package_data={PACKAGE: ["*.so"]})
