"""Save and load the state of streams."""
