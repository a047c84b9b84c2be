{% set version = "0.7.2" %}
{% set build = 0 %}

package:
  name: jax-cuda12-pjrt
  version: {{ version }}

source:
  url: {{ environ['PYPI_URL'] }}/packages/py3/j/jax_cuda12_pjrt/jax_cuda12_pjrt-{{ version }}-py3-none-manylinux_2_27_x86_64.whl  # [linux64]
  sha256: 3977726a2a332b0bd34831bdeb2b5653363442f3012c2996fc88080aaf6b3bad  # [linux64]
  url: {{ environ['PYPI_URL'] }}/packages/py3/j/jax_cuda12_pjrt/jax_cuda12_pjrt-{{ version }}-py3-none-manylinux_2_27_aarch64.whl  # [aarch64]
  sha256: d87d666d0c523fadaadb7194e7c274dcc5a0e7f8f8d1d7e2835353ef32bef01c  # [aarch64]

build:
  number: {{ build }}
  # Skipped: there are wheels only for Linux on x86_64 and aarch64, and jax needs Python 3.11.
  skip: true  # [not (linux64 or aarch64) or py<311]

requirements:
  host:
    - python
    - pip
  run:
    - python
    - cuda-version >=12,<13
    - __glibc >=2.27
    # conda-forge's CUDA build of jaxlib holds this package's files already.
    - jaxlib =={{ version }} cpu*
    # XLA runs ptxas and nvlink, and reads libdevice. jax-cuda12-plugin brings the libraries that it loads.
    - cuda-nvcc-tools >=12.6.85
  run_constrained:
    - jax-cuda12-plugin =={{ version }}

test:
  commands:
    # Importing the module needs jax itself, so load the library as jax does.
    - python -c "import ctypes, os; assert ctypes.CDLL(os.environ['SP_DIR'] + '/jax_plugins/xla_cuda12/xla_cuda_plugin.so').GetPjrtApi"
    - pip check
  requires:
    - pip

about:
  home: https://github.com/jax-ml/jax/tree/main/jax_plugins/cuda
  summary: XLA's runtime for CUDA 12, as a plugin for JAX
  license: Apache-2.0
  # The wheels hold none, so it is in this folder.
  license_file: LICENSE

extra:
  recipe-maintainers:
