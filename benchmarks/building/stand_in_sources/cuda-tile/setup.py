"""Runs CMake as cuTile does: by itself, with make, and without conda's CMAKE_ARGS."""

import os
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext


class WithCMake(build_ext):
    def build_extension(self, extension):
        paths = [f"-D{name}_PATH={os.environ[f'CUDA_TILE_CMAKE_{name}_PATH']}" for name in ("DLPACK", "XLA")]
        self.spawn(["cmake", "-B", self.build_temp, "-DCMAKE_BUILD_TYPE=Release", *paths])
        self.spawn(["make", "-C", self.build_temp])
        self.copy_file(Path(self.build_temp, "cext/lib_cext.so"), self.get_ext_fullpath(extension.name))


setup(ext_modules=[Extension("cuda.tile._cext", [])], cmdclass={"build_ext": WithCMake})
