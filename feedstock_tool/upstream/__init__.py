"""The world outside: the package index, conda channels, forges, downloads and what they hold."""
