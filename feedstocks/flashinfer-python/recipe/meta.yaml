{% set version = "0.7.1" %}
{% set build = 0 %}
{% set python_min = "3.12" %}

package:
  name: flashinfer-python
  version: {{ version }}

source:
  url: {{ environ['PYPI_URL'] }}/packages/source/f/flashinfer-python/flashinfer_python-{{ version }}.tar.gz
  sha256: 960ae60c06419579598406d0daa2f09da30488a9a812dde151218515aedcbd08

build:
  number: {{ build }}
  noarch: python
  entry_points:
    - flashinfer = flashinfer.__main__:cli

requirements:
  host:
    - python {{ python_min }}.*
    - pip
    - apache-tvm-ffi >=0.1.11,<0.2
    - packaging >=24
    - setuptools >=77
  run:
    - python >={{ python_min }}
    - __linux
    - apache-tvm-ffi >=0.1.11,<0.2
    - click
    - cuda-nvcc
    - cuda-python >=12.0
    - einops
    # The kernels that it compiles when it is used include these libraries' headers.
    - libcublas-dev
    - libcurand-dev
    - libcusolver-dev
    - libcusparse-dev
    - nccl-extensions >=0.1.0
    - nccl4py >=0.4.1
    - ninja
    - numpy
    - nvidia-cudnn-frontend >=1.30.0
    - nvidia-cutlass-dsl >=4.6.2a0
    - nvidia-ml-py
    - packaging >=24.2
    - pytorch
    - pytorch * cuda*
    - requests
    - tabulate
    - tqdm
  run_constrained:
    # One backend needs this. It would rule out CUDA 12, so it is optional here.
    - cuda-tile >=1.4.0
    - flashinfer <0a0

test:
  imports:
    - flashinfer
  commands:
    - pip check
    - command -v flashinfer
  requires:
    # A channel need not have a CUDA build of pytorch for the oldest Python.
    - python >={{ python_min }}
    - pip

about:
  home: https://github.com/flashinfer-ai/flashinfer
  summary: "FlashInfer: Kernel Library for LLM Serving"
  license: Apache-2.0
  license_file:
    - LICENSE
    - 3rdparty/spdlog/include/spdlog/fmt/bundled/fmt.license.rst

extra:
  recipe-maintainers:
