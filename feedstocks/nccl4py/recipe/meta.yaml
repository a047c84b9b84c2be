{% set version = "0.7.0" %}
{% set build = 0 %}

package:
  name: nccl4py
  version: {{ version }}

source:
  url: {{ environ['PYPI_URL'] }}/packages/cp312/n/nccl4py/nccl4py-{{ version }}-cp312-cp312-manylinux_2_24_x86_64.manylinux_2_28_x86_64.whl  # [py==312]
  sha256: f7cf4415688761121b03fb016e3dd618c026a6d7d3fb56523d9e30ca6f89c120  # [py==312]
  url: {{ environ['PYPI_URL'] }}/packages/cp313/n/nccl4py/nccl4py-{{ version }}-cp313-cp313-manylinux_2_24_x86_64.manylinux_2_28_x86_64.whl  # [py==313]
  sha256: 3d82755378025465cb8ad4545c268744bd387bf1fadc97aec8665bf5794c0320  # [py==313]

build:
  number: {{ build }}
  # Skipped: nccl4py has no wheel for that Python and platform, or the matrix lacks them.
  # Skipped: the recipe has no script for Windows.
  skip: true  # [not linux64 or py<312 or py>=314]

requirements:
  host:
    - python
    - pip
  run:
    - python
    - __glibc >=2.24
    - cuda-core >=1.0,<2
    - cuda-pathfinder >=1.5.4,<2.0.0
    - libgcc
    - libstdcxx
    - numpy
    - packaging

test:
  imports:
    - nccl.bindings
    - nccl.core
  commands:
    - pip check
  requires:
    - pip

about:
  home: https://developer.nvidia.com/nccl
  summary: "NCCL4Py: Python bindings for NCCL"
  license: Apache-2.0
  license_file: nccl4py-{{ version }}.dist-info/licenses/LICENSE.txt

extra:
  recipe-maintainers:
