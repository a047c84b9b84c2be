{% set version = "0.7.1" %}
{% set build = 0 %}

package:
  name: flashinfer-python
  version: {{ version }}

source:
  url: {{ environ['PYPI_URL'] }}/packages/source/f/flashinfer_python/flashinfer_python-{{ version }}.tar.gz
  sha256: 960ae60c06419579598406d0daa2f09da30488a9a812dde151218515aedcbd08

build:
  number: {{ build }}
  noarch: python
  entry_points:
    - flashinfer = flashinfer.__main__:cli

requirements:
  host:
    - python {{ python_min }}
    - pip
    - apache-tvm-ffi >=0.1.11,<0.2
    - packaging >=24
    - setuptools >=77
  run:
    - python >={{ python_min }}
    - __linux
    - apache-tvm-ffi >=0.1.11,<0.2
    - click
    - cuda-python >=12.0
    - einops
    - numpy
    - nvidia-cudnn-frontend >=1.30.0
    - nvidia-cutlass-dsl >=4.6.2a0
    - nvidia-ml-py
    - packaging >=24.2
    - pytorch * cuda*
    - requests
    - tabulate
    - tqdm
    # Kernels that flashinfer-jit-cache lacks are compiled on first use.
    - cuda-nvcc
    - ninja
  run_constrained:
    # The earlier name of this project, which owns the same module.
    - flashinfer <0a0
    # Upstream requires these for single backends. cuda-tile would rule out CUDA 12, so they are optional here.
    - cuda-tile >=1.4.0
    - nccl4py >=0.4.1

test:
  imports:
    - flashinfer
  requires:
    - python {{ python_min }}

about:
  home: https://flashinfer.ai/
  summary: GPU kernels for serving large language models, compiled on first use
  license: Apache-2.0
  license_file: LICENSE
  dev_url: https://github.com/flashinfer-ai/flashinfer

extra:
  recipe-maintainers:
