- package: jax-cuda12-plugin
  requires: cudnn >=9.1
  reason: The plugin loads cuDNN at run time, and older ones lack functions that it calls.

- package: [jax-cuda12-plugin, jax-cuda12-pjrt]
  toolkits: ">=12,<13"
  reason: The wheels are built against CUDA 12.
