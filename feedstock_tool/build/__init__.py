"""Builds jobs into a local channel."""
