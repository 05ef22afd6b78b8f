"""Web servers as a store that can only be read."""
