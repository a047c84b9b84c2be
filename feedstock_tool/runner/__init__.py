"""Builds jobs into a local channel.

A job passes through these stages, each of which is a module or a subpackage: `plan`, `solve`, `sources`,
`compile` under `watching`, `verifying`, `test` and `channel`. `job` takes one job through them, and `run` all
the jobs. A `rehearsal` passes through the same stages, and ends before the channel.
"""
