"""Documents: readers, passages, their tables and their indexes."""
