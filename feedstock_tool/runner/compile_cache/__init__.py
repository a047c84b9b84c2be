"""The compile cache, which keeps a source file from being compiled twice.

ccache stores the objects, and these modules decide what they are stored under:

- `cache` sets ccache up for a job.
- `environments` describes the job's compilers and headers, just before the build script runs.
- `ccache` runs one call through ccache. `host_compiler` and `nvcc` describe that call as a `Request`.
- `headers` says when ccache may skip the preprocessor.

All but `cache` run inside the build, so they keep to the rules of `compilers`.
"""
