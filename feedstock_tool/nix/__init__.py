"""Nix text to values: a parser and a lazy evaluator, which know nothing of conda."""
