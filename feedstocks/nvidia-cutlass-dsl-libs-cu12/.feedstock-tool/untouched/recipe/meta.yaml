{% set version = "4.9.1" %}
{% set build = 0 %}

package:
  name: nvidia-cutlass-dsl-libs-cu12
  version: {{ version }}

source:
  url: {{ environ['PYPI_URL'] }}/packages/cp312/n/nvidia-cutlass-dsl-libs-cu12/nvidia_cutlass_dsl_libs_cu12-{{ version }}-cp312-cp312-manylinux_2_28_x86_64.whl  # [py==312]
  sha256: 841de66b402ae51e55fb86ecb6a5b08407d18dc6abbb480907d5cf597c7670bd  # [py==312]
  url: {{ environ['PYPI_URL'] }}/packages/cp313/n/nvidia-cutlass-dsl-libs-cu12/nvidia_cutlass_dsl_libs_cu12-{{ version }}-cp313-cp313-manylinux_2_28_x86_64.whl  # [py==313]
  sha256: 1f682cd433cfdfc7e403fc7e15a5d3b1d6f3ad19055765806c99476aeb6e94ef  # [py==313]

build:
  number: {{ build }}
  # Skipped: nvidia-cutlass-dsl-libs-cu12 has no wheel for that Python and platform, or the matrix
  # lacks them.
  # Skipped: the recipe has no script for Windows.
  skip: true  # [not linux64 or py<312 or py>=314]

requirements:
  host:
    - python
    - pip
  run:
    - python
    - __glibc >=2.28
    - cuda-bindings >=12.8
    - nvidia-cutlass-dsl-libs-base =={{ version }}
    - packaging
    - typing_extensions >=4.10.0

test:
  commands:
    - pip check
  requires:
    - pip

about:
  home: https://github.com/NVIDIA/cutlass
  summary: NVIDIA CUTLASS Python DSL
  license: LicenseRef-nvidia-cutlass-dsl-libs-cu12
  license_file: nvidia_cutlass_dsl_libs_cu12-{{ version }}.dist-info/licenses/LICENSE

extra:
  recipe-maintainers:
