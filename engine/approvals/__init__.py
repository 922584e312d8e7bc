"""Answers that moderators have approved, to be sent as they are."""
