"""A job as a folder with its own copy of a real toolchain, whose compilers are wrapped."""

import ctypes
import os
import shutil
import subprocess

from feedstock_tool.runner.compile_cache import cache
from feedstock_tool.runner.watch.preparing import prepare
from feedstock_tool.runner.watch.record import Counts, Record
from feedstock_tool.upstream.channels import tool_environment
from tests.support import write

USUAL = ("cuda-nvcc 12.9.*", "gxx 14.*")
SOURCES = {
    "include/value.h": "#define VALUE 1\n",
    "include/host_only.h": "#define HOST_ONLY 0\n",
    "k.cu": """
        #include <value.h>
        #ifndef __CUDA_ARCH__
        #include <host_only.h>
        #else
        #define HOST_ONLY 0
        #endif
        #ifndef MORE
        #define MORE 0
        #endif
        __global__ void fill(float *x) { x[0] = x[1] / x[2] + VALUE; }
        extern "C" int answer() { return VALUE + HOST_ONLY + MORE; }
        """,
    "c.c": "#include <value.h>\nint answer(void) { return VALUE; }\n",
}


class Job:
    def __init__(self, scratch, toolchain, files, settings, rehearses, compilers=0):
        self.scratch, self.source = scratch, scratch / "work"
        self.build, host = scratch / "build_env", scratch / "host_env"
        write(self.source, SOURCES | files)
        for path in scratch.rglob("*"):  # ccache does not trust a file that was written just now
            os.utime(path, (0, 0))
        host.mkdir(exist_ok=True)
        shutil.copytree(tool_environment(*toolchain), self.build, symlinks=True, copy_function=os.link)
        cxx = self.build / "bin/x86_64-conda-linux-gnu-c++"
        self.environment = {
            "PATH": f"{self.build / 'bin'}:/usr/bin:/bin",
            "CC": self.build / "bin/x86_64-conda-linux-gnu-cc",
            "CXX": cxx,
            "NVCC_PREPEND_FLAGS": f"-ccbin={cxx}",
            "CUDART": f"-L{self.build}/targets/x86_64-linux/lib -lcudart_static -lrt -ldl -lpthread",
            "SRC_DIR": self.source,
            "PREFIX": host,
        }
        wrap = prepare(
            scratch, cache.configure(scratch, settings) if settings else {}, rehearses, None, compilers
        )
        self.shell(f"{wrap} {self.build} {host} {self.source}")

    def shell(self, script, check=True):
        self.process = subprocess.run(
            ["bash", "-ec", script], cwd=self.source, env=self.environment, capture_output=True, text=True
        )
        assert not check or not self.process.returncode, self.process.stderr
        return self

    @property
    def calls(self):
        return Record(self.scratch).calls()

    @property
    def counts(self):
        return Counts.of(self.calls)

    @property
    def answer(self):
        return ctypes.CDLL(str(self.source / "lib.so")).answer()

    @property
    def troubles(self):
        return list(cache.troubles(self.scratch))
