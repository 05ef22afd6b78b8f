"""What the user has set up, read without botocore: `petreloss.conf`, options, and the vendors' variables."""
