"""Flags and messages. JAX is imported only once the flags have been checked."""
