"""A spec to a `Package`: evaluate it once for each world, then fold the results."""
