"""An empty folder that exists for its name: see `warning_frames`."""
