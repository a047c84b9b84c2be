"""What verification says of a package that is installed beside a real Python."""

import io
import json
import os
import platform
import shutil
import subprocess
import sys
import threading

import pytest

from feedstock_tool.credentials import Secrets
from feedstock_tool.runner.commands.execution import Commands
from feedstock_tool.runner.findings import Findings
from feedstock_tool.runner.verify.installed import Installed
from feedstock_tool.runner.verify.usage import check_usage
from feedstock_tool.upstream.channels import tool_environment
from tests.runner.toolchain import USUAL
from tests.support import jobs_of, write

pytestmark = pytest.mark.conda
GLIBC = platform.libc_ver()[1]
SITE = "lib/python3.12/site-packages"
EXTRA = {"tern-1.dist-info/METADATA": 'Name: tern\nRequires-Dist: PyYAML; extra == "yaml"\n'}


@pytest.fixture
def verdict(tmp_path):
    """Installs modules and what a script makes as the package `tern`. `others` are a dependency's files."""

    def of(modules, script="", others=None, recipe="", glibc=GLIBC):
        prefix, own = tmp_path / "env", tmp_path / "own"
        shutil.copytree(tool_environment("python 3.12.*"), prefix, symlinks=True, copy_function=os.link)
        write(own / SITE, {"tern/__init__.py": ""} | modules)
        write(tmp_path, {"recipe/meta.yaml": f"package:\n  name: tern\n  version: 1\n{recipe}"})
        write(
            tmp_path,
            {
                "shore.c": "int shore(void) { return 0; }",
                "user.c": "int shore(void); int main(void) { return shore(); }",
            },
        )
        variables = os.environ | {"PREFIX": str(own), "SP": str(own / SITE)}
        subprocess.run(
            ["bash", "-ec", f"mkdir -p $PREFIX/bin; {script}"], cwd=tmp_path, env=variables, check=True
        )
        files = [path.relative_to(own).as_posix() for path in own.rglob("*") if not path.is_dir()]
        shutil.copytree(own, prefix, symlinks=True, dirs_exist_ok=True)
        write(prefix, others or {})
        for name, names in {"tern": files, "other": list(others or ())}.items():
            record = {"name": name, "files": names, "depends": [f"__glibc >={glibc},<3.0.a0"]}
            (prefix / f"conda-meta/{name}.json").write_text(json.dumps(record))
        commands = Commands(io.StringIO(), Secrets([]), print, threading.Event(), None)
        installed = Installed("tern", prefix, commands, {"PATH": os.defpath, "HOME": str(tmp_path)})
        findings = Findings(job := jobs_of(tmp_path / "recipe")[0])
        findings.add(check_usage(job, installed, has_stand_ins=False))
        failure = findings.failure()
        return failure.describe() if failure else " ".join(f"warning: {text}" for text in findings.remarks)

    return of


def check(found, said):
    assert said in found
    assert bool(found) == bool(said)
    assert found.startswith("warning") == said.startswith("warning")


@pytest.mark.parametrize(
    ("modules", "said"),
    [
        ({"tern/__init__.py": "import os\nimport torch"}, "tern/__init__.py:2 imports torch"),
        (
            {"tern/__init__.py": "from . import ops", "tern/ops.py": "import triton.language"},
            "ops.py:1 imports triton,",
        ),
        ({"tern/__init__.py": "import torch, triton"}, "2 faults"),
        ({"tern/__init__.py": "import imp"}, "imports imp,"),
        ({"tern/__init__.py": "from ._native import f"}, "imports tern._native,"),
        (
            {"tern/__init__.py": "def choose():\n    import shore\nchoose()\nfrom ._chosen import f"},
            "tern cannot be imported without shore",
        ),
        (
            {"tern/__init__.py": "from . import _C"},
            "tern cannot be imported: ImportError: cannot import name '_C'",
        ),
        ({"tern/__init__.py": "from . import old", "tern/old.py": "print 1"}, "SyntaxError"),
        (
            {"tern/__init__.py": "raise ImportError('choose a back end')"},
            "warning: not checked: whether tern",
        ),
        ({"tern/kernels.py": "type T = int\nimport triton"}, "tern/kernels.py:2 imports triton"),
        ({"tern/__init__.py": "try:\n    import torch\nexcept ImportError:\n    pass"}, ""),
        ({"tern/__init__.py": "def f():\n    from . import fast", "tern/fast.py": "import triton"}, ""),
        ({"tern/__init__.py": "import sys\nsys.modules['made'] = sys\nimport made"}, ""),
        (
            {
                "tern/backends/a.py": "import jax",
                "tern/jax_ops.py": "import jax",
                "tern/tests/a.py": "import pytest",
            },
            "",
        ),
        (EXTRA | {"tern/config.py": "import yaml"}, ""),
        (
            {
                "tern/a.py": "",
                "tern/b.py": "",
                "tern/cute/__init__.py": "import cutlass",
                "tern/cute/k.py": "",
            },
            "warning: tern/cute",
        ),
        (
            {"tern/core/__init__.py": "import cutlass", "tern/core/k.py": ""},
            "tern/core/__init__.py:1 imports cutlass",
        ),
        (EXTRA | {"tern/config.py": "import yam"}, "imports yam,"),
        (EXTRA | {"tern/__init__.py": "import yaml"}, "imports yaml"),
        (
            {f"tern/m{n}.py": "" for n in range(20)} | {"tern/plots.py": "import seaborn"},
            "warning: tern/plots.py:1",
        ),
    ],
)
def test_imports(verdict, modules, said):
    check(verdict(modules), said)


@pytest.mark.parametrize(
    ("recipe", "said"), [("", ""), ("test:\n  imports:\n    - birds.gull\n", "imports torch")]
)
def test_a_part_of_a_namespace_counts_where_it_is_tested(verdict, recipe, said):
    check(verdict({"birds/gull/__init__.py": "import torch"}, recipe=recipe), said)


def test_a_module_in_a_namespace_must_be_there_itself(verdict):
    others = {f"{SITE}/google/auth/__init__.py": ""}
    check(
        verdict({"tern/__init__.py": "import google.auth, google.protobuf"}, others=others),
        "google.protobuf,",
    )


@pytest.mark.parametrize(
    ("module", "said"),
    [
        ("def main(): pass", ""),
        (None, "the command tern cannot load tern.cli:main: ModuleNotFoundError"),
        ("def run(): pass", "has no attribute 'main'"),
        ("main = 1", "'main' is not callable"),
        ("print 'cuda'", "SyntaxError"),
        (
            "try:\n    import click\nexcept ImportError:\n    raise SystemExit('install click')",
            "install click\nhelp: add that module's package to `run`",
        ),
        ("raise SystemExit(0)", ""),
        ("from os import gone", "cannot import name 'gone'"),
        ("import click\ndef main(): pass", "imports click"),
        ("import yaml\ndef main(): pass", ""),
        (
            "try:\n    import yaml\nexcept ImportError:\n    raise ImportError('install tern[yaml]') from None",
            "",
        ),
        ("raise RuntimeError('Found no NVIDIA driver')", "warning: not checked: whether tern loads"),
        ("import os\nos.abort()", "warning: not checked: whether tern loads"),
    ],
)
def test_entry_points(verdict, module, said):
    """pip writes the command."""
    maker = "from pip._vendor.distlib.scripts import ScriptMaker as S; import sys; s = S(None, sys.argv[1]); s.variants = {''}; s.make('tern = tern.cli:main')"
    script = f'{sys.executable} -c "{maker}" $PREFIX/bin'
    check(verdict(EXTRA | ({"tern/cli.py": module} if module else {}), script), said)


SHORE = "cc -shared -fPIC shore.c -Wl,-soname,libshore.so.1 -o"
ORIGIN = "-Wl,-rpath,'$ORIGIN/{}'"
CORE = "cc -shared -fPIC shore.c -Wl,--no-as-needed -o $SP/tern/libcore.so"


@pytest.mark.parametrize(
    ("script", "said"),
    [
        (
            f"{SHORE} $PREFIX/lib/libshore.so.1; cc user.c $PREFIX/lib/libshore.so.1 {ORIGIN.format('../lib')} -o $PREFIX/bin/p",
            "",
        ),
        (
            f"{SHORE} $PREFIX/lib/libshore.so.1; cc user.c $PREFIX/lib/libshore.so.1 -o $PREFIX/bin/p",
            "lib is not in its run path",
        ),
        (
            f"{SHORE} libshore.so.1; cc -shared -fPIC user.c libshore.so.1 -o $SP/tern/libk.so",
            "libk.so needs libshore.so.1, which",
        ),
        (
            f"{SHORE} libshore.so.1; cc user.c libshore.so.1 -Wl,-rpath,$PWD -o $PREFIX/bin/p",
            "only the builder has it",
        ),
        (
            "cc -shared -fPIC shore.c -o libshore.so; cc user.c $PWD/libshore.so -o $PREFIX/bin/p",
            "a path on the builder",
        ),
        (
            f"mkdir $PREFIX/lib/stubs; {SHORE} $PREFIX/lib/stubs/libshore.so.1; cc user.c $PREFIX/lib/stubs/* {ORIGIN.format('../lib/stubs')} -o $PREFIX/bin/p",
            "from the stubs in $PREFIX/lib/stubs",
        ),
        ("cc -shared -fPIC shore.c -Wl,-soname,libcuda.so.1 -o d.so; cc user.c d.so -o $PREFIX/bin/p", ""),
        (f"{SHORE} s.so; {CORE}; cc -shared -fPIC user.c s.so -o $SP/tern/libtern_shore.so", ""),
        (
            f"{SHORE} s.so; {CORE}; cc -shared -fPIC user.c s.so -o $SP/tern/libk.so",
            "libk.so needs libshore.so.1",
        ),
        (
            f"{SHORE} s.so; {CORE.replace('core', 'k12')}; cc -shared -fPIC user.c s.so -o $SP/tern/libk13.so",
            "",
        ),
        (
            f"mkdir $PREFIX/lib/own; {SHORE} $PREFIX/lib/own/libshore.so.1; cc -shared -fPIC user.c $PREFIX/lib/own/* -o $SP/tern/_k.so",
            "_k.so cannot be imported: libshore.so.1",
        ),
        (
            f"{SHORE} $PREFIX/lib/libshore.so.1; ln -s libshore.so.1 $PREFIX/lib/libsame.so.1; cc -shared shore.c -Wl,-soname,libsame.so.1 -o s.so; cc user.c -Wl,--no-as-needed $PREFIX/lib/libshore.so.1 s.so {ORIGIN.format('../lib')} -o $PREFIX/bin/p",
            "",
        ),
        (
            f"echo 'int lazy(); int later() {{ return lazy(); }}' >>shore.c; {SHORE} $PREFIX/lib/libshore.so.1; cc user.c $PREFIX/lib/libshore.so.1 -Wl,--allow-shlib-undefined {ORIGIN.format('../lib')} -o $PREFIX/bin/p",
            "",
        ),
        (
            f"{SHORE} $PREFIX/lib/libshore.so.1; cc -shared -fPIC user.c $PREFIX/lib/libshore.so.1 -Wl,--enable-new-dtags {ORIGIN.format('')} -o $SP/tern/_k.so",
            "_k.so cannot be imported: libshore.so.1",
        ),
        (f"{CORE}; cc -shared -fPIC user.c -Wl,--no-as-needed -o $SP/tern/_k.so", "warning: lib/"),
        (
            f"{CORE}; sed s/shore/PyUnicode_AsUnicode/g user.c >py.c; cc -shared -fPIC py.c -o $SP/tern/_k.so",
            "undefined symbol: PyUnicode_AsUnicode",
        ),
        (
            f"{SHORE} s.so; {CORE}; cc -shared -fPIC user.c s.so -o $SP/tern/liboffshore.so",
            "needs libshore.so.1",
        ),
        ("cc -shared -fPIC user.c -o $SP/tern/_k.so", "undefined symbol: shore"),
    ],
)
def test_libraries(verdict, script, said):
    check(verdict({}, script), said)


def test_a_binary_that_needs_a_later_glibc_than_its_package(verdict):
    """glibc has had this function since 2.25."""
    source = "int getentropy(void *, long); int f(void *to) { return getentropy(to, 1); }"
    said = verdict({}, f"echo '{source}' | cc -shared -fPIC -xc - -o $SP/tern/libk.so", glibc="2.17")
    assert "libk.so needs glibc 2.25, and the package can be installed with 2.17" in said


def test_a_library_that_the_recipe_expects_from_outside(verdict):
    script = f"{SHORE} libshore.so.1; cc user.c libshore.so.1 -o $PREFIX/bin/p"
    check(verdict({}, script, recipe='build:\n  missing_dso_whitelist:\n    - "*/libshore.so*"\n'), "")


JIT = {
    "tern/jit.py": "import subprocess\ndef build():\n    subprocess.run(['nvcc', '-shared', 'k.cu'])",
    "tern/k.cu": '#include "own.h"\n#ifdef WITH_MPI\n#include <mpi.h>\n#endif\n__global__ void k() {}',
    "tern/own.h": "#include <ATen/Context.h>",
}
COMPILERS = {"bin/nvcc": "", "bin/x86_64-conda-linux-gnu-g++": ""}
TORCH = {"include/ATen/Context.h": "#include <cusparse.h>"}
FOR_THE_CPU = {"tern/jit.py": "COMMAND = ['g++', 'binder.cpp']", "tern/binder.cpp": ""}


@pytest.mark.parametrize(
    ("modules", "others", "said"),
    [
        (
            JIT,
            TORCH,
            "tern/jit.py:3 compiles the package's sources when it is used, and its environment lacks nvcc",
        ),
        (JIT, COMPILERS, "tern/own.h:1 includes ATen/Context.h"),
        (JIT, COMPILERS | TORCH, "include/ATen/Context.h:1 includes cusparse.h"),
        (JIT, COMPILERS | TORCH | {"targets/x86_64-linux/include/cusparse.h": ""}, ""),
        (FOR_THE_CPU, {}, "lacks a C++ compiler"),
        (FOR_THE_CPU, COMPILERS, ""),
        (
            FOR_THE_CPU | {"tern/binder.cpp": "#include <cuda.h>"},
            COMPILERS | {"x86_64-conda-linux-gnu/sysroot/usr/include/linux/cuda.h": ""},
            "includes cuda.h",
        ),
        (FOR_THE_CPU | {"tern/jit.py": "TEMPLATE = 'binder.cpp'\nIS_GNU = 'g++' in compiler"}, {}, ""),
        (
            FOR_THE_CPU
            | {"tern/jit.py": "try:\n    run(['g++', 'binder.cpp'])\nexcept Exception:\n    pass"},
            {},
            "",
        ),
        (
            {"tern/jit.py": "COMMAND = ['gcc', '-shared', 'fast.c']", "tern/fast.c": ""},
            {},
            "lacks a C compiler",
        ),
        ({"tern/k.cu": JIT["tern/k.cu"], "tern/compiled_already.cpp": ""}, {}, ""),
    ],
)
def test_sources_that_are_compiled_at_run_time(verdict, modules, others, said):
    check(verdict(modules, others=others), said)


def test_a_header_that_only_a_back_end_lacks_is_a_warning(verdict):
    sources = {f"tern/k{number}.cu": "" for number in range(11)} | {"tern/comm.cu": "#include <shore.h>"}
    check(verdict({"tern/jit.py": JIT["tern/jit.py"]} | sources, others=COMPILERS), "warning: tern/comm.cu:1")


@pytest.mark.parametrize(
    ("call", "said"), [("x.type()", "does not compile with its pytorch"), ("x.size()", "")]
)
def test_nvcc_reads_a_source_that_pytorch_will_compile(verdict, call, said):
    """nvcc is real. pytorch is a stand-in, with the two names of its cpp_extension.py that are asked for."""
    tools = tool_environment(*USUAL) / "bin"
    nvcc = f'exec {tools}/nvcc -ccbin {tools}/x86_64-conda-linux-gnu-c++ "$@"'
    modules = {
        "tern/jit.py": "def build():\n    from torch.utils.cpp_extension import load\n    load('k', ['k.cu'])",
        "tern/k.cu": f"#include <tensor.h>\n__global__ void k() {{}}\nint f(Tensor x) {{ return {call}; }}",
    }
    others = {
        f"{SITE}/torch/utils/cpp_extension.py": "COMMON_NVCC_FLAGS = []\ninclude_paths = list",
        "include/tensor.h": "struct Tensor { int size(); };",
        **dict.fromkeys(["bin/x86_64-conda-linux-gnu-g++", "bin/ninja"], ""),
    }
    script = f"printf '%s\\n' '#!/bin/sh' '{nvcc}' >$PREFIX/bin/nvcc; chmod +x $PREFIX/bin/nvcc"
    check(verdict(modules, script, others), said)
