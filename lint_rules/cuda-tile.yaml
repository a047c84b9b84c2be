- package: [cuda-tile, cutile-python]
  toolkits: ">=13.2,<13.5"
  reason: cuTile compiles its kernels with the tileiras of CUDA 13.2 to 13.4.
