"""Faults that a user or an operator can fix."""


class QuothError(Exception):
    """Its message is fit to show as it is: it names the cause and, where there is one, the fix."""
