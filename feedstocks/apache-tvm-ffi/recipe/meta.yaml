{% set version = "0.1.16" %}
{% set build = 0 %}

package:
  name: apache-tvm-ffi
  version: {{ version }}

source:
  url: {{ environ['PYPI_URL'] }}/packages/source/a/apache-tvm-ffi/apache_tvm_ffi-{{ version }}.tar.gz
  sha256: 2e8926324a69779d1447f1b04d5b0268caefe7353bfa67a9aa56989d45e5aab3

build:
  number: {{ build }}
  # Skipped: the recipe has no script for Windows.
  skip: true  # [win]
  entry_points:
    - tvm-ffi-config = tvm_ffi.config:__main__
    - tvm-ffi-stubgen = tvm_ffi.stub.cli:__main__

requirements:
  build:
    - {{ compiler('c') }}
    - {{ compiler('cxx') }}
    - {{ stdlib('c') }}
    - cmake
    - ninja
  host:
    - python
    - pip
    - cython >=3.2.8
    - scikit-build-core >=0.10.0,!=1.1.0
    - setuptools-scm
  run:
    - python
    - typing_extensions >=4.13

test:
  imports:
    - tvm_ffi
  commands:
    - pip check
    - command -v tvm-ffi-config
    - command -v tvm-ffi-stubgen
  requires:
    - pip

about:
  home: https://github.com/apache/tvm-ffi
  summary: tvm ffi
  license: Apache-2.0
  license_file:
    - LICENSE
    - NOTICE
    - licenses/LICENSE.dlpack.txt
    - licenses/LICENSE.libbacktrace.txt
    - licenses/LICENSE.pytorch.txt
    - licenses/NOTICE.pytorch.txt
    - 3rdparty/dlpack/LICENSE
    - 3rdparty/libbacktrace/LICENSE

extra:
  recipe-maintainers:
