"""Text in, text out. Never imports `bot` or a platform library."""
