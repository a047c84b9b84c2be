"""What a Python project says of itself, for `render` and `bump` alike. None of its code is run.

- `model` has the `Project` and its dependencies, and `readers` finds them in a source's files.
- `machine` tests a dependency's marker, and `conda` spells its range as conda does.
- `licenses` and `modules` work out what metadata often lacks, and `tags` the version that git gives.

`packaging` is slow to import, and converting a spec offline does without it. So the modules that every
command loads import it only inside their functions.
"""
