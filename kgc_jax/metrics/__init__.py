"""Scores of predictions against dialogues."""
