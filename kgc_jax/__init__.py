"""Knowledge-grounded dialogue in JAX and Flax."""
