"""The Discord adapter: events in, rendering out."""
