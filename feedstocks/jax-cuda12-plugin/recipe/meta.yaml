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
    - jax-cuda12-pjrt =={{ version }}
    # conda-forge's CUDA build of jaxlib holds this package's files already.
    - jaxlib =={{ version }} cpu*
    # What the plugin loads, with the bounds of the wheel's `with-cuda` extra.
    - cuda-cudart >=12.1.105
    - cuda-cupti >=12.1.105
    - cuda-nvcc-tools >=12.6.85
    - cuda-nvrtc >=12.1.55
    - libcublas >=12.1.3.1
    - libcudnn >=9.8,<10
    - libcufft >=11.0.2.54
    - libcusolver >=11.4.5.107
    - libcusparse >=12.1.0.106
    - libnvjitlink >=12.1.105
    - libnvshmem3 >=3.2.5
    - nccl >=2.18.1

test:
  imports:
    - jax_cuda12_plugin._versions
  commands:
    # This loads cuDNN, and needs no GPU.
    - python -c "from jax_cuda12_plugin import _versions as v; n = v.cudnn_get_version(); print('cuDNN', n); assert n >= 90800"
    - pip check
  requires:
    - pip

about:
  home: https://github.com/jax-ml/jax/tree/main/jax_plugins/cuda
  summary: JAX Plugin for CUDA12
  license: Apache-2.0
  # The wheels hold none, so it is in this folder.
  license_file: LICENSE

extra:
  recipe-maintainers:
