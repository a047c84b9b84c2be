"""The edits beyond the version: those that follow what changed between two of upstream's releases."""
