"""Applies and undoes patches. It knows no ML library."""
