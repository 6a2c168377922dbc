"""Choose the reply from a list."""
