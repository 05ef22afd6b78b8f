"""Shards, databases and other files that a library keeps open."""
