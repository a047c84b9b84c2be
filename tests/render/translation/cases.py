"""Small meta.yaml files, each with what its translation must hold. `!` before a text says that it must not."""

from typing import NamedTuple

PACKAGE = "package:\n  name: tern\n  version: 1.4.0\n"
HASH = "a" * 64


class Case(NamedTuple):
    recipe: str
    expected: list[str]
    files: dict[str, str] = {}  # noqa: RUF012


CASES = {
    "methods": Case(
        """
        {% set name = "Tern_Py" %}
        {% set version = "1.4.0" %}
        {% set major, minor, _ = version.split(".") %}
        {% set tail = ".".join(version.split(".")[1:]) %}
        package:
          name: {{ name.lower().replace("_", "-") }}
          version: {{ version }}
        about:
          summary: {{ "{}-{}".format(major, minor) }} {{ tail }} {{ version.rpartition(".")[0] }} {{ "v%s" % version }}
        """,
        [
            'name: ${{ name | lower | replace("_", "-") }}',
            'tail: ${{ (version | split(".") | list)[1:] | join(".") }}',
            "summary: ${{ major }}-${{ minor }} ${{ tail }}",
        ],
    ),
    "assignments under conditions": Case(
        """
        {% set build = 2 %}
        {% if cuda_compiler_version != "None" %}
        {% set build = build + 200 %}
        {% endif %}
        {% set suffix = "zip" %}  # [win]
        {% set suffix = "tar.gz" %}  # [not win]
        {% set hash = "abc" %}
        {% set major = environ.get("cuda_compiler_version", "0").split(".")[0] | int %}
        PACKAGE
        build:
          number: {{ build }}
          string: {{ hash }}_{{ suffix.replace(".", "") }}{{ major }}_h{{ PKG_HASH }}_{{ PKG_BUILDNUM }}
        """,
        [
            "  build: 2\n",
            'build_2: ${{ build + (200 if cuda_compiler_version != "None" else 0) }}',
            'suffix: ${{ "zip" if win else "tar.gz" }}',
            "own_hash: abc",
            '0 if cuda_compiler_version == "None" else',
        ],
    ),
    "selectors": Case(
        """
        PACKAGE
        build:
          skip: true  # [py<=39]
          skip: true  # [ppc64le]
        requirements:
          host:
            - python
            - intel  # [x86]
            - for-unix  # [unix]
            - for-windows  # [win]
            - typo  # [not mac and linux64]
            - twelve  # [(cuda_compiler_version or "").startswith("12")]
        """,
        [
            '  skip:\n    - match(python, "<3.10")\n    - ppc64le\n',
            "if: x86_64\n",
            "- if: unix\n      then: for-unix\n      else: for-windows\n",
            "not mac | default(false) and linux and x86_64",
            'if: cuda_compiler_version is startingwith("12")',
        ],
    ),
    "the last of two keys wins": Case(
        "PACKAGE\nabout:\n  summary: General\n  summary: Special  # [osx]\n",
        ['summary: ${{ "General" if not osx else "Special" }}'],
    ),
    "bare versions": Case(
        """
        PACKAGE
        requirements:
          host:
            - zlib 1.3
            - blas 2.1 openblas
          run:
            - numpy >=1.20.*
            - scipy ==1.*
            - {{ pin_compatible("zlib", min_pin="x.x", max_pin="x.x") }}
          run_constrained:
            - auk 2.0
        """,
        [
            *("- zlib 1.3.*", "- blas ==2.1 openblas", "- numpy >=1.20\n", "- scipy 1.*", "- auk ==2.0"),
            'pin_compatible("zlib", lower_bound="x.x", upper_bound="x.x")',
        ],
    ),
    "loops": Case(
        """
        {% set parts = ["core", "io"] %}
        PACKAGE
        requirements:
          run:
            {% for part in parts %}
            - lib{{ part }}
            {% endfor %}
        test:
          commands:
            {% for part in parts %}
            - test -f {{ part }}.so  # [unix]
            - check.exe {{ part }}  # [win]
            {% endfor %}
        """,
        [
            "    - libcore\n    - libio\n",
            "{% for part in parts %}\n          test -f ${{ part }}.so\n          {% endfor %}",
            "check.exe ${{ part }}\n          if %errorlevel% neq 0",
        ],
    ),
    "an unknown name in a loop": Case(
        """
        PACKAGE
        requirements:
          run:
            - tern
        test:
          commands:
            {% for part in ["core"] %}
            - test -f {{ part }}.so
            - test -f {{ part }}.dylib  # [mac]
            {% endfor %}
        """,
        ["{% if mac | default(false) %}", "!- tern\n"],
    ),
    "a folded script with selectors": Case(
        """
        PACKAGE
        build:
          script: >-
            cmake
            -DUNIX=ON  # [unix]
            -S .
        """,
        ['${{ "-DUNIX=ON " if unix else "" }}'],
    ),
    "sources": Case(
        f"""
        PACKAGE
        source:
          - fn: tern.tar.gz
            url: https://example.org/linux.tar.gz  # [linux]
            sha256: {HASH}  # [linux]
            url: https://example.org/other.zip  # [not linux]
            sha256: {HASH.replace("a", "b")}  # [not linux]
          - url: https://example.org/data
            sha256: {HASH}
            fn: table.csv
            folder: data
          - path: .
        """,
        [
            "- if: linux\n    then:\n      url:",
            "!tern.tar.gz",
            "file_name: table.csv",
            "use_gitignore: false",
        ],
    ),
    "imports and pip": Case(
        """
        PACKAGE
        build:
          noarch: python
          script: {{ PYTHON }} -m pip install .
        requirements:
          host:
            - python {{ python_min }}
        test:
          imports:
            - tern
          requires:
            - pip
            - python {{ python_min }}
          commands:
            - pip check
        """,
        ["pip_check: true", "python_version: ${{ python_min }}.*", ".*\n    - pip\n", "!- script"],
    ),
    "imports that may need a test requirement": Case(
        "PACKAGE\ntest:\n  imports:\n    - tern\n  requires:\n    - cupy\n",
        ['- python -c "import tern"', "- cupy", "!pip_check"],
    ),
    "files that conda-build finds by name": Case(
        "PACKAGE\ntest:\n  imports:\n    - tern\n",
        [
            "pip_check: false",
            "- python run_test.py",
            "recipe:\n        - run_test.py",
            "mpi: ${{ mpi }}",
            "CONDA_PY:",
        ],
        {
            "run_test.py": "print()\n",
            "build.sh": "echo ${mpi} $CONDA_PY\n",
            "conda_build_config.yaml": "mpi:\n  - mpich\n  - openmpi\npython:\n  - 3.12\n",
        },
    ),
    "variables": Case(
        """
        PACKAGE
        build:
          noarch: generic
          script: echo $target_platform
          script_env:
            - TOKEN
            - HOME_OF={{ BUILD_PREFIX }}/x  # [unix]
        """,
        ["secrets:\n      - TOKEN", "${BUILD_PREFIX}/x", "target_platform: ${{ host_platform }}"],
    ),
    "no host": Case("PACKAGE\nrequirements:\n  build:\n    - perl\n", ["merge_build_and_host_envs: true"]),
    "an R package": Case(
        f"""
        package:
          name: r-tern
          version: 1.4.0
        source:
          url: {{{{ cran_mirror }}}}/tern.tar.gz
          sha256: {HASH}
        test:
          commands:
            - $R -e "library('tern')"  # [not win]
            - "\\"%R%\\" -e \\"library('tern')\\""  # [win]
        about:
          home: https://example.org/a, https://example.org/b
          license: GPL-3.0
          license_file: '{{{{ environ["PREFIX"] }}}}/lib/R/share/licenses/GPL-3'
        """,
        [
            *("  cran_mirror: https://", "libraries:\n        - tern", "license: GPL-3.0-only"),
            *("homepage: https://example.org/a\n", "example.org/b", '"${SRC_DIR}/GPL-3.license"'),
        ],
        {"build.sh": "make\n", "bld.bat": "nmake\n"},
    ),
    "outputs": Case(
        """
        {% set flavor = "gpu" if cuda_compiler_version != "None" else "cpu" %}
        package:
          name: tern-split
          version: 1.4.0
        build:
          number: 3
          missing_dso_whitelist:
            - "*/libcuda.so"
        requirements:
          host:
            - zlib
        outputs:
          - name: libtern
            files:
              - lib/libtern.so
            build:
              string: {{ flavor }}_{{ cuda_compiler_version }}
          {% if linux %}
          - name: tern-docs
            requirements:
              - perl
          {% endif %}
        """,
        [
            *("- staging:\n      name: tern-split-build", "run_exports: false", "build_number: 3"),
            *("skip: not linux", "ignore_keys:\n          - cuda_compiler_version", "missing_dso_allowlist"),
        ],
        {
            "build.sh": "make install\n",
            "bld.bat": "nmake\n",
            "conda_build_config.yaml": 'cuda_compiler_version:\n  - None\n  - "12.9"\n',
        },
    ),
    "a block whose lines hang together": Case(
        """
        PACKAGE
        build:
          script: |
            cmake \\
              -DLINUX=ON \\  # [linux]
              -S .
        """,
        ["    cmake \\\n    {%- if linux %}\n      -DLINUX=ON \\\n    {%- endif %}\n      -S .\n"],
    ),
    "what a staging build lacks": Case(
        "PACKAGE\noutputs:\n  - name: libtern\n    files:\n      - share\n",
        ["PKG_NAME: tern\n", "CMAKE_GENERATOR: ${{ CMAKE_GENERATOR }}", '"True" if fast | lower == "true"'],
        {
            "build.sh": "mkdir $PREFIX/share/$PKG_NAME-$fast\n",
            "conda_build_config.yaml": "CMAKE_GENERATOR: Ninja\nfast:\n  - True\n",
        },
    ),
    "the top level's script runs as its namesake": Case(
        """
        PACKAGE
        requirements:
          host:
            - auk
        outputs:
          - name: tern
            requirements:
              host:
                - gull
        """,
        ["- gull", "!- auk", "!staging"],
        {"build.sh": "make\n"},
    ),
    "pins between outputs": Case(
        """
        PACKAGE
        outputs:
          - name: libtern
            build:
              run_exports:
                - {{ pin_subpackage("libtern", max_pin="x.x.x.x") }}
            requirements:
              run_constrained:
                - {{ pin_subpackage("tern-cli", max_pin="x.x") }}
          - name: tern-cli
            requirements:
              run:
                - {{ pin_subpackage("libtern", exact=True) }}
                - {{ pin_compatible("auk") }}
        """,
        ['"libtern", upper_bound="x.x.x")', "- tern-cli >=1.4.0,<", "| int + 1 }}.0a0", "- auk\n"],
    ),
    "what a test lacks": Case(
        """
        PACKAGE
        build:
          script: make
          script_env:
            - LEVEL="-O3"
            - UNREAD=1
        test:
          imports:
            - tern
          commands:
            - test $LEVEL = -O3
        """,
        ["- script:\n      env:\n        LEVEL: -O3\n      content:", 'python_version: "*"', "- perl"],
        {"run_test.pl": "1;\n"},
    ),
    "comments": Case(
        """
        # At the top.
        PACKAGE
        requirements:
          run:
            # Above.
            - auk  # Beside, with {{ nothing }}.
            - gull  # [linux] After a selector.
            # - skua
        {# In Jinja. #}
        about:
          summary: "No # comment"
        # At the end.
        """,
        [
            "    # Above.\n    - auk  # Beside, with {{ nothing }}.\n",
            "gull  # After a selector.\n      # - skua\n",
            *("# At the top.\npackage", "# In Jinja.\nabout", '"No # comment"\n', "\n# At the end.\n"),
        ],
    ),
}
