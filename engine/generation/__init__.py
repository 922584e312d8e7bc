"""The decoder and the support check."""
