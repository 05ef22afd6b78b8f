"""What the export features do. Their patches, which say when to do it, are in `features/`."""
