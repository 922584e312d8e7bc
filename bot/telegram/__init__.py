"""The Telegram adapter: events in, rendering out."""
