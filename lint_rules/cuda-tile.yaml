- package: [cuda-tile, cutile-python]
  toolkits: ">=13.2,<13.5"
  reason: cuTile compiles its kernels with the tileiras of CUDA 13.2 to 13.4.

- package: [cuda-tile, cutile-python]
  requires: cuda-tileiras
  reason: cuTile runs tileiras to compile each kernel.

- package: [cuda-tile, cutile-python]
  forbids: [_load_libcuda.py, /run/opengl-driver]
  reason: The loader finds libcuda.so.1 by name, and a fixed path would miss the user's driver.

- package: cuda-tile
  forbids: pytest
  reason: Its test suite needs a GPU, so it cannot be a default test.
