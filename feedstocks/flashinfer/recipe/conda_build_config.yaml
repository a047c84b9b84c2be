# The build matrix. This file works alone, and over conda-forge's pinning.
python:
  - 3.12.* *_cpython
  - 3.13.* *_cp313
is_python_min:
  - true
  - false
numpy:
  - "2"
cuda_arch:
  - "8.0"
  - "9.0"
c_compiler:
  - gcc
cxx_compiler:
  - gxx
c_stdlib:
  - sysroot
c_compiler_version:
  - "14"
cxx_compiler_version:
  - "14"
fortran_compiler_version:
  - "14"
c_stdlib_version:
  - "2.17"
cuda_compiler:
  - cuda-nvcc
cuda_compiler_version:
  - "12.9"
zip_keys:
  - - python
    - is_python_min
  - - c_compiler_version  # [linux]
    - cxx_compiler_version  # [linux]
    - fortran_compiler_version  # [linux]
    - c_stdlib_version  # [linux]
    - cuda_compiler_version  # [linux]
