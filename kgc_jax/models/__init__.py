"""Pure Linen modules and their losses. They know nothing of files, devices or tokenizers."""
