"""From a conversation to the passages and sentences that answer it."""
