"""What `import petrel_client` finds where the Petrel SDK is not installed."""
