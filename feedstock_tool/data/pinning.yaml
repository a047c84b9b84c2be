# The essentials of conda-forge's pinning, for what a feedstock's own variant files leave unsaid.
# `python` is added by the reader. `with_cuda` is true for a recipe that asks for the CUDA compiler.
c_compiler:
  - gcc  # [linux]
  - clang  # [osx]
  - vs2022  # [win]
cxx_compiler:
  - gxx  # [linux]
  - clangxx  # [osx]
  - vs2022  # [win]
fortran_compiler:
  - gfortran  # [unix]
  - flang  # [win]
c_compiler_version:  # [unix]
  - "15"  # [linux and not with_cuda]
  - "14"  # [linux and with_cuda]
  - "21"  # [osx]
cxx_compiler_version:  # [unix]
  - "15"  # [linux and not with_cuda]
  - "14"  # [linux and with_cuda]
  - "21"  # [osx]
fortran_compiler_version:
  - "15"  # [unix and not with_cuda]
  - "14"  # [unix and with_cuda]
  - "5"  # [win]
c_stdlib:
  - sysroot  # [linux]
  - macosx_deployment_target  # [osx]
  - vs  # [win]
c_stdlib_version:  # [unix]
  - "2.17"  # [linux]
  - "11.0"  # [osx]
m2w64_c_compiler:  # [win]
  - gcc  # [win]
m2w64_cxx_compiler:  # [win]
  - gxx  # [win]
m2w64_fortran_compiler:  # [win]
  - gfortran  # [win]
m2w64_c_stdlib:  # [win]
  - m2w64-sysroot  # [win]
cuda_compiler:
  - cuda-nvcc
cuda_compiler_version:
  - None
  - "12.9"  # [with_cuda and (linux64 or aarch64 or win64)]
cuda_compiler_version_min:
  - "12.9"
go_compiler:
  - go-nocgo
cgo_compiler:
  - go-cgo
rust_compiler:
  - rust
cdt_name:  # [linux]
  - conda  # [linux]
python_impl:
  - cpython
python_min:
  - "3.10"
is_freethreading:
  - "false"
is_abi3:
  - "true"
numpy:
  - "2"
perl:
  - 5.32.1
r_base:
  - "4.5"
cran_mirror:
  - https://cran.r-project.org
