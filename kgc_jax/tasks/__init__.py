"""A task joins a model to its batches, phases and predictions."""
