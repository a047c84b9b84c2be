{% set version = "0.2.5" %}
{% set build = 0 %}
{% set capability = cuda_arch | replace("a", "") | replace("f", "") %}

package:
  name: flashinfer
  version: {{ version }}

source:
  - git_url: https://github.com/flashinfer-ai/flashinfer.git
    git_rev: v{{ version }}
  - git_url: https://github.com/NVIDIA/cutlass.git
    git_rev: df8a550d3917b0e97f416b2ed8c2d786f7f686a3
    folder: _sources/cutlass

build:
  # Ranked by capability, so that a card gets the closest build that runs on it.
  number: {{ build + 100 * (capability | replace(".", "") | int) }}
  string: cuda{{ cuda_compiler_version | replace('.', '') }}_sm{{ cuda_arch | replace('.', '') }}_py{{ CONDA_PY }}h{{ PKG_HASH }}_{{ PKG_BUILDNUM }}
  # Skipped: conda-forge has CUDA for Linux on x86_64 and aarch64.
  skip: true  # [not linux or ppc64le]
  script_env:
    - TORCH_CUDA_ARCH_LIST={{ cuda_arch }}
    - CUDAARCHS={{ cuda_arch | replace('.', '') }}
    # Left on, this puts sm_90a code into every package.
    - FLASHINFER_ENABLE_SM90={{ 1 if capability | int == 9 else 0 }}
    - CUDA_CAPABILITY={{ cuda_arch }}
  missing_dso_whitelist:
    - "*/libcuda.so.1"

requirements:
  build:
    - {{ compiler('c') }}
    - {{ compiler('cxx') }}
    - {{ compiler('cuda') }}
    - {{ stdlib('c') }}
    - cmake
    - ninja
  host:
    - python
    - pip
    - cuda-version {{ cuda_compiler_version }}
    - cuda-cccl
    - cuda-cudart-dev
    - libcublas-dev
    - libcurand-dev
    - libcusolver-dev
    - libcusparse-dev
    - numpy
    - pytorch
    - pytorch * cuda*
    - setuptools
  run:
    - python
    # Kernels that were not compiled ahead of time are compiled on first use.
    - cuda-nvcc
    - libcublas-dev
    - libcurand-dev
    - ninja
    - numpy
    - pytorch
    - pytorch * cuda*
    - cuda-arch >={{ capability }},<{{ capability | int + 1 }}
    - __cuda
  run_constrained:
    # The later name of this project, which owns the same module.
    - flashinfer-python <0a0
    # cuda-arch alone is only a lower bound on the card.
    - __cuda_arch >={{ capability }},<{{ capability | int + 1 }}

test:
  imports:
    - flashinfer
  commands:
    - pip check
  requires:
    - pip

about:
  home: https://flashinfer.ai/
  summary: Library and kernel generator for Large Language Models
  description: |
    FlashInfer is a library and kernel generator for Large Language Models
    that provides high-performance implementation of LLM GPU kernels such as
    FlashAttention, PageAttention and LoRA. FlashInfer focus on LLM serving
    and inference, and delivers state-of-the-art performance across diverse
    scenarios.
  license: Apache-2.0
  license_file: LICENSE
  dev_url: https://github.com/flashinfer-ai/flashinfer

extra:
  recipe-maintainers:
