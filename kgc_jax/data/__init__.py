"""From files to dialogues to integer tables."""
