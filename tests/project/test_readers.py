import pytest
from packaging.specifiers import SpecifierSet

from feedstock_tool.archives import folder_tree
from feedstock_tool.project.model import parsed
from feedstock_tool.project.readers import read_project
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
    assert [(d.name, d.specifier) for d in project.requirements()] == [("numpy", SpecifierSet(">=1.2,<2"))]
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
    assert read_project(folder_tree(tmp_path)).gap()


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


def read(tmp_path, files):
    write(tmp_path, files)
    return read_project(folder_tree(tmp_path))


def spelled(dependencies):
    return sorted(map(str, dependencies))


def test_a_project_s_own_extras_are_expanded_under_their_markers(tmp_path):
    text = """
        [project]
        name = "Tern"
        dependencies = ["tern[GPU]; sys_platform == 'linux'", "extra-platforms>=2"]
        [project.optional-dependencies]
        gpu = ["cupy>=13; python_version < '3.14' or os_name == 'nt'", "tern[all]"]
        all = ["tern[gpu]", "rich"]
        docs = ["sphinx"]
    """
    project = read(tmp_path, {"pyproject.toml": text})
    assert spelled(project.requirements()) == [
        'cupy>=13; (python_version < "3.14" or os_name == "nt") and sys_platform == "linux"',
        "extra-platforms>=2",
        'rich; sys_platform == "linux"',
    ]
    assert not project.gap()
    assert parsed(map(str, project.dependencies)) == project.dependencies


@pytest.mark.parametrize(
    ("marker", "groups"),
    [
        ("extra == 'a'", {"a": ""}),
        (
            "(extra == 'a' or 'B_c' == extra) and os_name == 'nt'",
            dict.fromkeys(["a", "b-c"], 'os_name == "nt"'),
        ),
        ("extra == 'a' or os_name == 'nt'", {"": 'os_name == "nt"', "a": ""}),
        ("'extra' in platform_version", {"": '"extra" in platform_version'}),
    ],
)
def test_a_marker_is_split_by_extra(marker, groups):
    assert {found.group: found.marker for found in parsed([f"auk; {marker}"])} == groups


@pytest.mark.parametrize(
    "script",
    [
        "setup(install_requires=open('requirements.txt').read().splitlines())",
        "with open(join(dirname(__file__), 'requirements.txt')) as f:\n"
        "    N = [l.strip() for l in f if not l.startswith('#')]\nsetup(install_requires=N)",
        "def read(name):\n    with open(name) as f:\n        return f.readlines()\n"
        "setup(long_description=read('README'), install_requires=read('requirements.txt'))",
        "A = ['auk']\nB = ['gull>1']\nK = dict(install_requires=A + B)\nK['ext_modules'] = f()\nsetup(**K)",
        "setup(install_requires=['auk'], extras_require={':python_version<\"0\"': [], ':': ['gull>1']})",
    ],
)
def test_what_a_script_plainly_lists_is_read(tmp_path, script):
    project = read(tmp_path, {"setup.py": script, "requirements.txt": "auk\n# why\ngull>1\n", "README": ""})
    assert (spelled(project.requirements()), project.gap()) == (["auk", "gull>1"], "")


@pytest.mark.parametrize(
    "script",
    [
        "setup(install_requires=open('requirements.txt').readlines()[1:])",
        "setup(install_requires=[l for l in open('requirements.txt') if 'torch' not in l])",
        "N = open('requirements.txt').readlines()\nif GPU:\n    N.append('cupy')\nsetup(install_requires=N)",
        "N = open('requirements.txt').readlines()\nN.pop()\nsetup(install_requires=N)",
        "N = ['auk']\ndef more():\n    N.append('cupy')\nmore()\nsetup(install_requires=N)",
        "K = {}\nK['install_requires'] = ['auk']\nsetup(**K)",
        "setup(**arguments())",
        "from helpers import main\nmain()",
        "print 'old'",
    ],
)
def test_what_a_script_computes_is_unknown(tmp_path, script):
    assert "setup.py" in read(tmp_path, {"setup.py": script, "requirements.txt": "auk\n"}).gap()


def test_an_egg_info_that_a_build_has_left_is_not_believed(tmp_path):
    files = {"setup.py": "setup(install_requires=['auk'])", "tern.egg-info/requires.txt": "gull"}
    assert spelled(read(tmp_path, files).requirements()) == ["auk"]


@pytest.mark.parametrize(
    "table",
    [
        '[tool.setuptools.dynamic]\nversion = {attr = "tern.__version__"}',
        '[tool.setuptools.dynamic]\nversion = {file = "VERSION"}',
        '[tool.hatch.version]\npath = "src/tern/_version.py"',
        '[build-system]\nbuild-backend = "flit_core.buildapi"',
    ],
)
def test_a_version_that_a_backend_takes_from_a_file(tmp_path, table):
    files = {"src/tern/__init__.py": "from ._version import __version__", "VERSION": "1.4\n"}
    files |= {"src/tern/_version.py": "__version__ = '1.4'  # here\n"}
    files |= {"pyproject.toml": f'[project]\nname = "tern"\ndynamic = ["version"]\n{table}'}
    assert read(tmp_path, files).version == "1.4"


@pytest.mark.parametrize(
    "script",
    [
        "try:\n    from needs import N\nexcept ImportError:\n    N = []",
        "N = []\nexec(open('needs.py').read())",
        "N = ['auk']\nadd(N)",
        "N = ['auk']\nM = N\nM += ['gull']",
        "N = [open('requirements.txt').readlines()[0]]",
    ],
)
def test_a_list_that_other_code_may_change_is_unknown(tmp_path, script):
    files = {"setup.py": f"{script}\nsetup(install_requires=N)", "requirements.txt": "auk\ngull\n"}
    assert "computes `install_requires`" in read(tmp_path, files).gap()


def backend(name):
    return f'[build-system]\nbuild-backend = "{name}"\n'


STALE_SCRIPT = {"setup.py": "setup(name='tern', install_requires=['auk'])"}
POETRY = '[tool.poetry]\nname = "tern"\n[tool.poetry.dependencies]\ngull = "*"\n'


@pytest.mark.parametrize(
    ("files", "needed"),
    [
        (STALE_SCRIPT | {"pyproject.toml": backend("setuptools.build_meta") + POETRY}, ["auk"]),
        (STALE_SCRIPT | {"pyproject.toml": backend("poetry.core.masonry.api") + POETRY}, ["gull"]),
        (STALE_SCRIPT | {"pyproject.toml": backend("hatchling.build") + '[project]\nname = "tern"'}, []),
        (
            STALE_SCRIPT | {"pyproject.toml": backend("setuptools.build_meta") + '[project]\nname = "tern"'},
            [],
        ),
        ({"pyproject.toml": POETRY + '[tool.poetry.extras]\ncli = ["gull"]'}, []),
        ({"pyproject.toml": POETRY + '[tool.poetry.group.main.dependencies]\nauk = "*"'}, ["auk", "gull"]),
        (
            {"setup.py": "setup(install_requires=[])", "setup.cfg": "[options]\ninstall_requires = auk"},
            ["auk"],
        ),
    ],
)
def test_only_what_the_backend_reads_counts(tmp_path, files, needed):
    project = read(tmp_path, files)
    assert (spelled(project.requirements()), project.gap()) == (needed, "")


def test_an_sdist_holds_only_one_outcome_of_a_script(tmp_path):
    files = {
        "PKG-INFO": "Metadata-Version: 2.4\nName: tern\nRequires-Dist: auk\nDynamic: requires-dist\n",
        "setup.py": "N = ['auk']\nif sys.platform == 'darwin':\n    N.append('gull')\nsetup(install_requires=N)",
    }
    project = read(tmp_path, files)
    assert project.is_one_outcome
    assert "setup.py:4" in project.varies
