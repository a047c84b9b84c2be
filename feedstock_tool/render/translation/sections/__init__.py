"""Each part of a meta.yaml under the keys of recipe.yaml."""
