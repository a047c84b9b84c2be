"""Checks recipes against the rules in `rules/`."""
