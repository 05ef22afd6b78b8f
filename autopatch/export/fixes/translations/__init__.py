"""Corrected translations, one module for each family of operators. `table.install` imports them all."""
