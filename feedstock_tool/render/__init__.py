"""A `Package` as the files of a feedstock, merged with what a maintainer made of the last ones."""
