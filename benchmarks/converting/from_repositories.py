"""Takes two CUDA projects from a git server on loopback to verified packages: from_repositories.py WORK.

One is the sdist of torchsort, made into a repository. The other is a CMake project with a submodule, whose
version comes from its tags. Each is rendered, built, tagged anew, bumped and built again, with no edit.
"""

import os
import subprocess
import sys
from pathlib import Path

from benchmarks.shared import TOOL, sdist_as_tree
from tests.repositories import PASSWORD, USER, git, git_server
from tests.support import commit

MATRIX = ["--cuda", "12.9", "--capabilities", "9.0", "--python", "3.13"]
TILES = {"include/tiles.cuh": "__device__ inline float twice(float x) { return 2 * x; }\n"}
SORREL = {
    "LICENSE": "A sample for a benchmark, under the MIT licence.\n",
    "pyproject.toml": """
        [build-system]
        requires = ["scikit-build-core", "setuptools-scm"]
        build-backend = "scikit_build_core.build"
        [project]
        name = "sorrel"
        license = "MIT"
        dynamic = ["version"]
        [tool.scikit-build]
        metadata.version.provider = "scikit_build_core.metadata.setuptools_scm"
        [tool.setuptools_scm]
    """,
    "CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.24)
        project(sorrel LANGUAGES CXX CUDA)
        add_library(kernels SHARED kernels.cu)
        target_include_directories(kernels PRIVATE third_party/tiles/include)
        install(TARGETS kernels DESTINATION sorrel)
    """,
    "kernels.cu": '#include "tiles.cuh"\n__global__ void apply(float *x) { *x = twice(*x); }\n',
    "sorrel/__init__.py": 'import ctypes\n\nctypes.CDLL(f"{__path__[0]}/libkernels.so")\n',
}


def main(work: Path) -> None:
    version, tree = sdist_as_tree("torchsort", work / "sdists")
    served = work / "served"
    served.mkdir()
    commit(tree.rename(served / "torchsort"), {})
    git(served / "torchsort", "tag", f"v{version}")
    commit(served / "tiles", TILES)
    commit(served / "sorrel", SORREL)
    git(served / "sorrel", "submodule", "add", "../tiles", "third_party/tiles")
    commit(served / "sorrel", {})
    git(served / "sorrel", "tag", "v1.0")
    with git_server(served) as address:
        (work / "logins").write_text(address.replace("://", f"://{USER}:{PASSWORD}@") + "\n")
        (work / "gitconfig").write_text(f"[credential]\nhelper = store --file={work / 'logins'}\n")
        environment = os.environ | {"GIT_CONFIG_GLOBAL": str(work / "gitconfig")}

        def tool(*arguments: str) -> None:
            subprocess.run([*TOOL, *arguments], cwd=work, env=environment, check=True)

        tool("render", f"git+{address}/torchsort", f"git+{address}/sorrel@v1.0", *MATRIX)
        tool("build")
        script = (served / "torchsort/setup.py").read_text()
        commit(served / "torchsort", {"setup.py": script.replace(f'"{version}"', '"0.2.0"')})
        git(served / "torchsort", "tag", "v0.2.0")
        commit(served / "sorrel", {"sorrel/more.py": ""})
        git(served / "sorrel", "tag", "v1.1")
        tool("bump")
        tool("build")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
