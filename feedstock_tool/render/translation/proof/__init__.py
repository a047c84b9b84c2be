"""Renders a meta.yaml and its translation in the same variants, and compares what they would build."""
