"""Builds a small CMake project as Transformer Engine builds its core, and the real bindings for pytorch.

The bindings cannot be imported without the real core, so they get another name.
The recipe's tests import empty modules.
"""

import os
import sys
from pathlib import Path

from setuptools import setup
from torch.utils.cpp_extension import BuildExtension

MODULES = ["transformer_engine", "transformer_engine_jax", "transformer_engine_torch"]
BINDINGS = Path("bindings").absolute()


def bindings():
    sys.path.insert(0, str(BINDINGS))
    from build_tools.pytorch import setup_pytorch_extension

    extension = setup_pytorch_extension("bindings/csrc", BINDINGS / "csrc", BINDINGS / "common_headers")
    extension.name = "real_bindings"
    return extension


class WithCMake(BuildExtension):
    def run(self):
        options = os.environ["NVTE_CMAKE_EXTRA_ARGS"].split()
        options.append(f"-DCMAKE_CUDA_ARCHITECTURES={os.environ['NVTE_CUDA_ARCHS']}")
        self.spawn(["cmake", "-GNinja", "-S", "core", "-B", "core/build", *options])
        self.spawn(["cmake", "--build", "core/build"])
        self.copy_file("core/build/libcore.so", self.build_lib)
        super().run()


for module in MODULES:
    Path(f"{module}.py").touch()
setup(
    name="transformer-engine",
    version=os.environ["PKG_VERSION"],
    py_modules=MODULES,
    ext_modules=[bindings()],
    cmdclass={"build_ext": WithCMake},
)
