"""The scripts of a recipe, as the rules are given them."""
