"""PyTorch programs that do the work of the original models, as yardsticks for speed. They learn nothing useful."""
