context:
  version: "1.8.0"
  python_min: "3.11"

package:
  name: pypi-simple
  version: ${{ version }}

source:
  url: ${{ env.get('PYPI_URL') }}/packages/source/p/pypi-simple/pypi_simple-${{ version }}.tar.gz
  sha256: 466f2fcd0d723822aae3a0ccfda22e68ff8cd7f50aae68911946ab1dd1d587e1

build:
  number: 0
  noarch: python
  script: python -m pip install . --no-deps --no-build-isolation -vv

requirements:
  host:
    - python ${{ python_min }}.*
    - hatchling
    - pip
  run:
    - python >=${{ python_min }}
    - beautifulsoup4 >=4.5,<5
    - mailbits >=0.2,<1
    - packaging >=20
    - pydantic >=2,<3
    - requests >=2.20,<3

tests:
  - python:
      imports:
        - pypi_simple
      pip_check: true
      python_version: ${{ python_min }}.*

about:
  homepage: https://github.com/jwodder/pypi-simple
  summary: A client for the Simple API of a Python package index
  license: MIT
  license_file: LICENSE
