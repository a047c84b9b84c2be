{% set version = "12.9.11" %}
{% set build = 0 %}

package:
  name: cuda-bindings
  version: {{ version }}

source:
  url: {{ environ['PYPI_URL'] }}/packages/cp312/c/cuda-bindings/cuda_bindings-{{ version }}-cp312-cp312-manylinux_2_24_x86_64.manylinux_2_28_x86_64.whl  # [py==312]
  sha256: 81c2cca411b119d80c0e820bf4436dadd45c322ee8a01406de82e0d9dc3c9c03  # [py==312]
  url: {{ environ['PYPI_URL'] }}/packages/cp313/c/cuda-bindings/cuda_bindings-{{ version }}-cp313-cp313-manylinux_2_24_x86_64.manylinux_2_28_x86_64.whl  # [py==313]
  sha256: eaeb24634aed297b21ed3dade3afad6070f081ecf580b7bd02fc1cd23aa1a667  # [py==313]

build:
  number: {{ build }}
  # Skipped: cuda-bindings has no wheel for that Python and platform, or the matrix lacks them.
  # Skipped: the recipe has no script for Windows.
  skip: true  # [not linux64 or py<312 or py>=314]

requirements:
  host:
    - python
    - pip
  run:
    - python
    - __glibc >=2.24
    - cuda-pathfinder >=1.1,<2
    - libgcc
    - libstdcxx

test:
  imports:
    - cuda.bindings
  commands:
    - pip check
  requires:
    - pip

about:
  home: https://github.com/NVIDIA/cuda-python
  summary: Python bindings for CUDA
  license: Apache-2.0
  license_file: cuda_bindings-{{ version }}.dist-info/licenses/LICENSE

extra:
  recipe-maintainers:
