"""Compiles the kernel with nvcc, for each architecture in SAXPY_ARCHITECTURES, such as `80;90`."""

import os
import subprocess
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext


class BuildWithNvcc(build_ext):
    def build_extension(self, ext: Extension) -> None:
        kernel = Path(self.build_temp, "kernel.o")
        kernel.parent.mkdir(parents=True, exist_ok=True)
        architectures = os.environ["SAXPY_ARCHITECTURES"].split(";")
        targets = [f"-gencode=arch=compute_{name},code=sm_{name}" for name in architectures]
        subprocess.run(["nvcc", "-c", "kernel.cu", "-o", kernel, "-Xcompiler=-fPIC", *targets], check=True)
        ext.extra_objects = [str(kernel)]
        super().build_extension(ext)


setup(
    ext_modules=[Extension("tiny_saxpy._native", ["module.c"], libraries=["cudart", "stdc++"])],
    cmdclass={"build_ext": BuildWithNvcc},
)
