"""Choose a sentence from a pool, then write the reply."""
