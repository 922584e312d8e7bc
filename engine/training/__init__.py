"""Training for every model that Quoth ships."""
