"""Ways to turn next-token probabilities into a reply."""
