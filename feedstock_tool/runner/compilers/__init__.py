"""A build's calls of its compilers, as `watch` and `compile_cache` both see them.

These modules run inside the build, in a Python without site-packages, once for every call. So they import
only each other and the light parts of the standard library.
"""
