"""Translates a meta.yaml into a recipe.yaml, and proves that both make the same packages.

`template` reads the meta.yaml as a template, and `sections` writes each part under recipe.yaml's keys.
`proof` renders both recipes and compares them, knowing nothing of how the one was made from the other.
`differences` holds what both sides must know about the two build tools.
"""
