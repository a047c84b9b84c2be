- package: flashinfer-jit-cache
  exact-pin: [flashinfer-python, flashinfer]
  reason: FlashInfer refuses to import beside a JIT cache of another version.

- package: [flashinfer, flashinfer-jit-cache]
  capabilities: ">=7.5"
  reason: FlashInfer's kernels need capability 7.5.

- package: flashinfer-jit-cache
  compiles-as: [9.0a, 10.0a, 10.3a, 12.0f]
  reason: FlashInfer adds these suffixes itself, so the code runs on fewer cards than usual.

- package: flashinfer-jit-cache
  sets: CUDA_HOME
  severity: warning
  reason: The JIT compiler needs one tree with bin/nvcc, include and lib64.

- package: flashinfer-jit-cache
  forbids: /archive/
  reason: GitHub's archives lack the submodules.

- package: flashinfer
  host-requires: pytorch
  reason: Its setup.py imports torch.

- package: flashinfer
  sets: FLASHINFER_ENABLE_SM90=0
  when: "<9.0"
  severity: warning
  reason: Otherwise every package gets sm_90a code.

- package: [flashinfer, flashinfer-python]
  requires: [cuda-nvcc, ninja]
  severity: warning
  reason: Kernels that were not compiled ahead of time are compiled on first use.

- package: flashinfer
  excludes: flashinfer-python
  severity: warning
  reason: They are one project under two names, and own the same module.

- package: flashinfer-python
  excludes: flashinfer
  severity: warning
  reason: They are one project under two names, and own the same module.
