"""Whole jobs on a workdir: train, evaluate, import."""
