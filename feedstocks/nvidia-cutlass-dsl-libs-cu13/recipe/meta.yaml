{% set version = "4.9.1" %}
{% set build = 0 %}

package:
  name: nvidia-cutlass-dsl-libs-cu13
  version: {{ version }}

source:
  url: {{ environ['PYPI_URL'] }}/packages/cp312/n/nvidia-cutlass-dsl-libs-cu13/nvidia_cutlass_dsl_libs_cu13-{{ version }}-cp312-cp312-manylinux_2_28_x86_64.whl  # [py==312]
  sha256: 4647bdcf2a80d7858c7b768f4d36ae81ae35f658b82c3ed3f75131166cce492a  # [py==312]
  url: {{ environ['PYPI_URL'] }}/packages/cp313/n/nvidia-cutlass-dsl-libs-cu13/nvidia_cutlass_dsl_libs_cu13-{{ version }}-cp313-cp313-manylinux_2_28_x86_64.whl  # [py==313]
  sha256: dd4906a35583496b71ee8e082ce32e9c10955007483371302480dcf2f8ac4ad3  # [py==313]

build:
  number: {{ build }}
  # Skipped: nvidia-cutlass-dsl-libs-cu13 has no wheel for that Python and platform, or the matrix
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
  license: LicenseRef-nvidia-cutlass-dsl-libs-cu13
  license_file: nvidia_cutlass_dsl_libs_cu13-{{ version }}.dist-info/licenses/LICENSE

extra:
  recipe-maintainers:
