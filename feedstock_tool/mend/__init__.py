"""Mends a failed recipe from the evidence of its build.

A failed job is a `Case`. Each module in `causes/` finds one kind of cause in it, and gives remedies for that.
A remedy consists of `edits/`, which prove that they change nothing else. `loop` tries remedies by building
again, and keeps those that help. `holders` finds the package that has a missing file.
"""
