{% set version = "0.7.1" %}
{% set build = 0 %}
{% set capability = cuda_arch | replace("a", "") | replace("f", "") %}

package:
  name: flashinfer-jit-cache
  version: {{ version }}

source:
  git_url: https://github.com/flashinfer-ai/flashinfer.git
  git_rev: v{{ version }}
  # TODO(feedstock-tool): the patch fp4-kv-dequantization-sm8x-guard.patch is not beside the spec
  # Put it there and render again, or add it to recipe/ and list it under `patches`
  # (flashinfer-jit-cache.nix, line 43).

build:
  # Ranked by capability, so that a card gets the closest build that runs on it.
  number: {{ build + 100 * (capability | replace(".", "") | int) }}
  string: cuda{{ cuda_compiler_version | replace('.', '') }}_sm{{ cuda_arch | replace('.', '') }}_py{{ CONDA_PY }}h{{ PKG_HASH }}_{{ PKG_BUILDNUM }}
  # Skipped: conda-forge has CUDA for Linux on x86_64 and aarch64.
  skip: true  # [not linux or ppc64le]
  script_env:
    - FLASHINFER_JIT_CACHE_PROVIDER_ARCHS={{ cuda_arch }}
    - CUDA_CAPABILITY={{ cuda_arch }}
    - CUDAARCHS={{ cuda_arch | replace('.', '') }}
    - TORCH_CUDA_ARCH_LIST={{ cuda_arch }}
  missing_dso_whitelist:
    - "*/libcuda.so.1"

requirements:
  build:
    - {{ compiler('c') }}
    - {{ compiler('cxx') }}
    - {{ compiler('cuda') }}
    - {{ stdlib('c') }}
    - ninja
  host:
    - python
    - pip
    - cuda-version {{ cuda_compiler_version }}
    - apache-tvm-ffi
    - cuda-cccl
    - cuda-cudart-dev
    - cuda-driver-dev
    - cuda-nvrtc-dev
    - libcublas-dev
    - libcurand-dev
    - libcusolver-dev
    - libcusparse-dev
    - nccl
    - numpy
    - nvidia-ml-py
    - packaging
    - python-build
    - pytorch
    - pytorch * cuda*
    - requests
    - setuptools
    - tqdm
  run:
    - python
    - flashinfer-python =={{ version }}
    - cuda-arch >={{ capability }},<{{ capability | int + 1 }}
    - __cuda
  run_constrained:
    # cuda-arch alone is only a lower bound on the card.
    - __cuda_arch >={{ capability }},<{{ capability | int + 1 }}

test:
  commands:
    - "LD_PRELOAD=$(echo \"$PREFIX\"/targets/*-linux/lib/stubs/libcuda.so) python -c 'import flashinfer_jit_cache'"
  requires:
    - cuda-driver-dev

about:
  home: https://github.com/flashinfer-ai/flashinfer/tree/main/flashinfer-jit-cache
  summary: Pre-compiled JIT cache for FlashInfer
  license: Apache-2.0
  dev_url: https://github.com/flashinfer-ai/flashinfer

extra:
  recipe-maintainers:
