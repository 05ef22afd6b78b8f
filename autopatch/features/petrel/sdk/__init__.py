"""Stand-ins for the stores' own client libraries."""
