"""Encoders and checkpoints that were made elsewhere."""
