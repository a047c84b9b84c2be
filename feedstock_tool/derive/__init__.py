"""The files of a feedstock that follow from its recipe."""
