context:
  version: "0.25.1"
  python_min: "3.11"

package:
  name: tree-sitter-bash
  version: ${{ version }}

source:
  url: ${{ env.get('PYPI_URL') }}/packages/source/t/tree-sitter-bash/tree_sitter_bash-${{ version }}.tar.gz
  sha256: bfc0bdaa77bc1e86e3c6652e5a6e140c40c0a16b84185c2b63ad7cd809b88f14

build:
  number: 0
  script: python -m pip install . --no-deps --no-build-isolation -vv
  python:
    version_independent: true

requirements:
  build:
    - ${{ compiler('c') }}
    - ${{ stdlib('c') }}
  host:
    - python ${{ python_min }}.*
    - python-abi3
    - pip
    - setuptools
    - wheel
  run:
    - python >=${{ python_min }}

tests:
  - python:
      imports:
        - tree_sitter_bash
      pip_check: true

about:
  homepage: https://github.com/tree-sitter/tree-sitter-bash
  summary: The grammar of Bash, for tree-sitter
  license: MIT
  license_file: LICENSE
