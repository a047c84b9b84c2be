"""Watches a build's compilers: records each call, judges it, and in a rehearsal only checks what is costly.

These run inside the build, so they keep to the rules of `compilers`:

- `wrappers` runs just before the build script, and puts a wrapper in place of each compiler.
- `launcher` runs for each call of a wrapper, and writes the record. `splitting` parts compiling from linking.
- `rehearsing` checks a file in place of compiling it. `probes` knows the calls that only try something.

These run in the runner:

- `preparing` writes the programs that start the modules above, and `record` reads what they write.
- `wrong_calls` finds the calls that would make a package wrong, with the help of `abi` and `cmake_cache`.
- `kernel_sources` judges a job that compiled no kernel.
- `estimate` tells from a rehearsal how long the real build will take.
"""
