- package: jax-cuda12-plugin
  requires: cudnn >=9.1
  reason: The plugin loads cuDNN at run time, and older ones lack functions that it calls.

- package: [jax-cuda12-plugin, jax-cuda12-pjrt]
  toolkits: ">=12,<13"
  reason: The wheels are built against CUDA 12.

- package: [jax-cuda12-plugin, jax-cuda12-pjrt]
  lockstep: [jax-cuda12-plugin, jax-cuda12-pjrt, jaxlib]
  reason: The plugin, its runtime and jaxlib work only at one version.

- package: [jax-cuda12-plugin, jax-cuda12-pjrt]
  limits: jaxlib * cpu*
  reason: conda-forge's CUDA build of jaxlib holds the same files.

- package: jax-cuda12-plugin
  requires: [jax-cuda12-pjrt, cuda-nvcc-tools]
  severity: warning
  reason: The plugin loads that runtime, which runs ptxas and nvlink.

- package: [jax-cuda12-plugin, jax-cuda12-pjrt]
  forbids: --add-rpath
  reason: conda-build sets library paths itself.
