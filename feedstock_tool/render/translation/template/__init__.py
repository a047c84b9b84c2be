"""A meta.yaml as a tree that still has its conditions, loops and expressions."""
