"""A feedstock on disk as ordered jobs and located values, read without running any of its code."""
