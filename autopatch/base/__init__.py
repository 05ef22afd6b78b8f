"""What the engine and the storage layer both need. All of it is cheap enough to import at start-up."""
