"""The quote bank and CAGAR."""
