- id: feedstock-tool-lint
  name: feedstock-tool lint
  description: Checks each conda recipe of the repository, in every variant.
  entry: feedstock-tool lint
  language: python
  # pre-commit names no deleted file, and a deleted patch breaks a recipe too.
  always_run: true
  pass_filenames: false
