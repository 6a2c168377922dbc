"""Models that choose a sentence and write a reply."""
