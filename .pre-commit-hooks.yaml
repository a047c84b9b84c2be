- id: feedstock-tool-lint
  name: feedstock-tool lint
  description: Checks each conda recipe that a commit touches, in every variant.
  entry: feedstock-tool lint
  language: python
  files: (^|/)(meta\.yaml|recipe\.yaml|conda-forge\.yml|recipe/.+)$
  exclude: (^|/)\.feedstock-tool/
  require_serial: true
