context:
  version: "0.1.0"
  python_min: "3.11"

package:
  name: feedstock-tool
  version: ${{ version }}

source:
  path: ../..
  filter:
    - .github/workflows/
    - feedstock_tool/
    - lint_rules/
    - LICENSE
    - README.md
    - pyproject.toml

build:
  number: 0
  noarch: python
  script: python -m pip install . --no-deps --no-build-isolation -vv
  python:
    entry_points:
      - feedstock-tool = feedstock_tool.__main__:main

requirements:
  host:
    - python ${{ python_min }}.*
    - hatchling >=1.27
    - pip
  run:
    - python >=${{ python_min }}
    - git
    - boto3 >=1.36
    - click >=8.2
    - filelock >=3.13
    - gitpython >=3.1.41
    - jinja2 >=3.1.6
    - msgspec >=0.18
    - packaging >=24.2
    - platformdirs >=4
    - poetry-core >=2
    - psutil >=6
    - py-rattler >=0.30,<0.31
    - pyelftools >=0.31
    - pypi-simple >=1.8
    - requests >=2.32
    - requests-toolbelt >=1
    - rich >=13.7
    - ruamel.yaml >=0.18
    - ruamel.yaml.clib >=0.2.12
    - semver >=3
    - tree_sitter >=0.25
    - tree-sitter-bash >=0.25
    - unidiff >=0.7.5
    - urllib3 >=2.6.3
    - zstandard >=0.22

tests:
  - python:
      imports:
        - feedstock_tool.convert.converter
      pip_check: true
      python_version: ${{ python_min }}.*
  - script:
      - feedstock-tool init start
      - feedstock-tool lint recipe.yaml
    files:
      recipe:
        - recipe.yaml

about:
  summary: Turns nixpkgs expressions of GPU Python packages into conda feedstocks; lints, builds and bumps them
  license: MIT
  license_file: LICENSE
