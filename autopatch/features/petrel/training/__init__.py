"""Training frameworks and loggers."""
