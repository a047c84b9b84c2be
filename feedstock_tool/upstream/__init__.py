"""The world outside: the package index and conda channels."""
