"""Images, sound, video and fonts."""
