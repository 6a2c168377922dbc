"""Models that choose the reply from a list."""
