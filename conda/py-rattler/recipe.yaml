# Upstream's wheel, which spares a Rust build. Neither it nor the sdist has a licence file.
# feedstock-tool: ignore-file compiled-wheel, missing-license-file
context:
  version: "0.30.0"
  python_min: "3.11"

package:
  name: py-rattler
  version: ${{ version }}

source:
  url: ${{ env.get('PYPI_URL') }}/packages/cp310/p/py-rattler/py_rattler-${{ version }}-cp310-abi3-manylinux2014_x86_64.manylinux_2_17_x86_64.whl
  sha256: 01f325df4a174af9f7ebdc286f2c8dcda71f9719d2c3a96c8d6768aa76714a6d

build:
  number: 0
  skip: target_platform != "linux-64"
  script: python -m pip install ./*.whl --no-deps -vv
  python:
    version_independent: true

requirements:
  host:
    - python ${{ python_min }}.*
    - python-abi3
    - pip
  run:
    - python >=${{ python_min }}
    - __glibc >=2.17
    - libgcc

tests:
  - python:
      imports:
        - rattler
      pip_check: true

about:
  homepage: https://github.com/conda/rattler
  summary: Solves, installs and indexes conda packages
  license: BSD-3-Clause
