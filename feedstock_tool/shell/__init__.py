"""Shell scripts as statements, commands and words."""
