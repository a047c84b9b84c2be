import pytest
from packaging.requirements import Requirement

from feedstock_tool.upstream.archives import folder_tree
from feedstock_tool.upstream.project import read_project
from tests.support import write

STYLES = {
    "sdist": {
        "PKG-INFO": "Name: tern\nLicense: MIT\nRequires-Python: >=3.9\n",
        "tern.egg-info/requires.txt": "numpy>=1.2,<2\n\n[test]\npytest\n",
        "tern.egg-info/entry_points.txt": "[console_scripts]\ntern = tern:main\n[other]\na = b:c",
    },
    "pyproject": {
        "pyproject.toml": """
            [project]
            name = "tern"
            license = { text = "mit" }
            requires-python = ">=3.9"
            scripts = { tern = "tern:main" }
            [tool.setuptools.dynamic]
            dependencies = { file = "needs.txt" }
        """,
        "needs.txt": b"\xef\xbb\xbf# all\r\nnumpy>=1.2,<2  # why\r\n",
    },
    "poetry": {
        "pyproject.toml": """
            [tool.poetry]
            name = "tern"
            license = "MIT"
            scripts = { tern = "tern:main" }
            dependencies = { python = ">=3.9", numpy = "^1.2", extra = { version = "1", optional = true } }
        """
    },
    "setup.cfg": {
        "setup.cfg": """
            [metadata]
            name = tern
            license = MIT
            [options]
            python_requires = >=3.9
            install_requires =
                numpy>=1.2,<2
            [options.entry_points]
            console_scripts =
                tern = tern:main
        """,
        "pyproject.toml": "not = [toml",
    },
    "setup.py": {
        "setup.py": """
            import setuptools
            raise SystemExit("this is never run")
            NEEDS = ["numpy>=1.2,<2"]
            setuptools.setup(name="tern", license="MIT", python_requires=">=3.9", install_requires=NEEDS,
                             version=compute(), entry_points={"console_scripts": ["tern = tern:main"]})
        """
    },
}


@pytest.mark.parametrize("style", STYLES)
def test_each_way_to_describe_a_project(tmp_path, style):
    write(tmp_path / "sub", {**STYLES[style], "src/tern/__init__.py": "", "license.py": ""})
    write(tmp_path, {"LICENSE.txt": "", "NOTICE": "", "docs/LICENSE": ""})
    project = read_project(folder_tree(tmp_path), "sub")
    (needed,) = (Requirement(text) for text in project.requires if "extra" not in text)
    assert needed == Requirement("numpy>=1.2,<2")
    assert project.requires_python == ">=3.9"
    assert project.license == "MIT"
    assert project.entry_points == ("tern = tern:main",)
    assert project.modules == ("tern",)
    assert project.license_files == ("LICENSE.txt", "NOTICE")
    assert not project.compiles


@pytest.mark.parametrize(
    "files",
    [
        {"setup.py": "setup(ext_modules=modules())"},
        {"setup.py": "from torch.utils import cpp_extension as c\nx = c.CUDAExtension()"},
        {"setup.py": "options = {}\noptions['ext_modules'] = []"},
        {"setup.py": "print 'old'\nsetup(ext_modules=[x])"},
        {"pyproject.toml": '[build-system]\nbuild-backend = "mesonpy"'},
        {"pyproject.toml": '[tool.poetry.build]\nscript = "build.py"'},
    ],
)
def test_signs_of_an_extension(tmp_path, files):
    write(tmp_path, files)
    assert read_project(folder_tree(tmp_path)).compiles


def test_a_list_that_the_script_changes_is_not_trusted(tmp_path):
    write(tmp_path, {"setup.py": "N = ['a<1']\nif new: N = ['a']\nsetup(install_requires=N)"})
    assert read_project(folder_tree(tmp_path)).requires == ()


@pytest.mark.parametrize(
    ("code", "requires", "modules"),
    [
        ("import os\nimport tern.core\n", "", ()),
        ("import tern\n", "Requires-Dist: tern\n", ("tern_plugins.gpu",)),
        ("import os\nfrom tern_plugins.gpu import a\n", "", ("tern_plugins.gpu",)),
    ],
)
def test_a_plugin_is_not_imported_without_its_host(tmp_path, code, requires, modules):
    files = {
        "tern_gpu-1.dist-info/METADATA": f"Metadata-Version: 2.1\nName: tern-gpu\nVersion: 1\n{requires}",
        "tern_gpu-1.dist-info/WHEEL": "Wheel-Version: 1.0\n",
        "tern_plugins/gpu/__init__.py": code,
    }
    write(tmp_path, files)
    assert read_project(folder_tree(tmp_path)).modules == modules
