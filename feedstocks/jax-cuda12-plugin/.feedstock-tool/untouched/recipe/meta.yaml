{% set version = "0.7.2" %}
{% set build = 0 %}

package:
  name: jax-cuda12-plugin
  version: {{ version }}

source:
  url: {{ environ['PYPI_URL'] }}/packages/cp311/j/jax_cuda12_plugin/jax_cuda12_plugin-{{ version }}-cp311-cp311-manylinux_2_27_x86_64.whl  # [linux64 and py==311]
  sha256: adc924ebc7a45c8d3400ea0118dc70a7082b2a86e35711738d403dd3815d09bf  # [linux64 and py==311]
  url: {{ environ['PYPI_URL'] }}/packages/cp311/j/jax_cuda12_plugin/jax_cuda12_plugin-{{ version }}-cp311-cp311-manylinux_2_27_aarch64.whl  # [aarch64 and py==311]
  sha256: 2a727a89ae69ac21c1f5093d8d5aef89a0e692e66b034fc934c8accc72e40290  # [aarch64 and py==311]
  url: {{ environ['PYPI_URL'] }}/packages/cp312/j/jax_cuda12_plugin/jax_cuda12_plugin-{{ version }}-cp312-cp312-manylinux_2_27_x86_64.whl  # [linux64 and py==312]
  sha256: 8284e7cf7f544906604f111702a6f0011a96df7f0113878b381bec0905172536  # [linux64 and py==312]
  url: {{ environ['PYPI_URL'] }}/packages/cp312/j/jax_cuda12_plugin/jax_cuda12_plugin-{{ version }}-cp312-cp312-manylinux_2_27_aarch64.whl  # [aarch64 and py==312]
  sha256: 98a975655382858d874d6471ce97194310609d0a2a7c4283c6e07e37933b7768  # [aarch64 and py==312]
  url: {{ environ['PYPI_URL'] }}/packages/cp313/j/jax_cuda12_plugin/jax_cuda12_plugin-{{ version }}-cp313-cp313-manylinux_2_27_x86_64.whl  # [linux64 and py==313]
  sha256: 7212c12d75b7dc51275f271827df4a6d378430c06f650e6c31c162fe9579ff12  # [linux64 and py==313]
  url: {{ environ['PYPI_URL'] }}/packages/cp313/j/jax_cuda12_plugin/jax_cuda12_plugin-{{ version }}-cp313-cp313-manylinux_2_27_aarch64.whl  # [aarch64 and py==313]
  sha256: 5e3e2aa4d721fb02dd1028262aaeaec2958e45bca5c4d3512b29151b570cb425  # [aarch64 and py==313]

build:
  number: {{ build }}
  # Skipped: python3.10Packages.jax-cuda12-plugin is not supported on x86_64-linux (spec line 80).
  # Skipped: the spec does not list the platform (spec line 124).
  # Skipped: conda-forge has CUDA for Linux on x86_64 and aarch64.
  skip: true  # [not linux or ppc64le or py<311 or py>=314]

requirements:
  host:
    - python
    - pip
  run:
    - python
    - cuda-version >=12,<13
    - __glibc >=2.27
    - cuda-nvcc-tools
    - jax-cuda12-pjrt =={{ version }}
    - libcudnn >=9.1

test:
  imports:
    - jax_cuda12_plugin
  commands:
    - pip check
  requires:
    - pip

about:
  home: https://github.com/jax-ml/jax/tree/main/jax_plugins/cuda
  summary: JAX Plugin for CUDA12
  license: Apache-2.0

extra:
  recipe-maintainers:
