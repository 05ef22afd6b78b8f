"""Images and fonts."""
