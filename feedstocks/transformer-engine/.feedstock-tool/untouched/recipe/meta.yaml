{% set version = "2.14" %}
{% set build = 0 %}
{% set capability = cuda_arch | replace("a", "") | replace("f", "") %}

package:
  name: transformer-engine
  version: "{{ version }}"

source:
  git_url: https://github.com/NVIDIA/TransformerEngine.git
  git_rev: v{{ version }}
  # TODO(feedstock-tool): the patch https://github.com/NVIDIA/TransformerEngine/commit/fca261ecd09c318d22e7eeebda79632eed8cb9e4.patch has to be downloaded
  # Save it in recipe/, and list it under `patches` (transformer-engine.nix, line 106).

build:
  # Ranked by capability, so that a card gets the closest build that runs on it.
  number: {{ build + 100 * (capability | replace(".", "") | int) }}
  string: cuda{{ cuda_compiler_version | replace('.', '') }}_sm{{ cuda_arch | replace('.', '') }}_py{{ CONDA_PY }}h{{ PKG_HASH }}_{{ PKG_BUILDNUM }}
  # Skipped: conda-forge has CUDA for Linux on x86_64 and aarch64.
  skip: true  # [not linux or ppc64le]
  script_env:
    - NVTE_CUDA_ARCHS={{ cuda_arch | replace('.', '') }}
    - CUDAARCHS={{ cuda_arch | replace('.', '') }}
    - TORCH_CUDA_ARCH_LIST={{ cuda_arch }}
    - CUDA_CAPABILITY={{ cuda_arch }}
  missing_dso_whitelist:
    - "*/libcuda.so.1"

# Guessed names, not checked against a channel: onnxscript.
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
    - cuda-driver-dev
    - cuda-nvml-dev
    - cuda-nvrtc-dev
    - cuda-nvtx-dev
    - cuda-profiler-api
    - flax
    - jax
    - libcublas-dev
    - libcudnn-dev
    - libcurand-dev
    - libcusolver-dev
    - libcusparse-dev
    - nccl
    - nvidia-cudnn-frontend
    - pybind11
    - pytorch
    - pytorch * cuda*
    - setuptools
  run:
    - python
    - cuda-cudart-dev
    - cuda-nvrtc
    - einops
    - flax
    - importlib-metadata
    - jax
    - libcudnn
    - libcurand
    - nvdlfw-inspect
    - onnx
    - onnxscript
    - packaging
    - pydantic
    - pytorch
    - pytorch * cuda*
    - cuda-arch >={{ capability }},<{{ capability | int + 1 }}
    - __cuda
  run_constrained:
    - transformer-engine-jax <0a0
    - transformer-engine-torch <0a0
    # cuda-arch alone is only a lower bound on the card.
    - __cuda_arch >={{ capability }},<{{ capability | int + 1 }}

test:
  commands:
    - "LD_PRELOAD=$(echo \"$PREFIX\"/targets/*-linux/lib/stubs/libcuda.so) python -c 'import transformer_engine'"
    - "LD_PRELOAD=$(echo \"$PREFIX\"/targets/*-linux/lib/stubs/libcuda.so) python -c 'import transformer_engine_jax'"
    - "LD_PRELOAD=$(echo \"$PREFIX\"/targets/*-linux/lib/stubs/libcuda.so) python -c 'import transformer_engine_torch'"
    - pip check
  requires:
    - pip
    - cuda-driver-dev

about:
  home: https://github.com/NVIDIA/TransformerEngine
  summary: Library for accelerating Transformer models on NVIDIA GPUs
  license: Apache-2.0
  dev_url: https://github.com/NVIDIA/TransformerEngine

extra:
  recipe-maintainers:
