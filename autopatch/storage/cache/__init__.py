"""Files being read, and their copies on this node."""
