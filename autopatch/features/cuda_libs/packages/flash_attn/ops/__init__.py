"""Norms, and the functions behind the layers and losses."""
