"""CUDA toolkits and capabilities."""
