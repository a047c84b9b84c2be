"""The one model through which `render`, `bump` and `lint --fix` change files that a person owns."""
