"""Guesses at a reply's next tokens, copied from its prompt: grounded replies mostly repeat their evidence."""

from collections.abc import Sequence

_LENGTH_BY_MATCH = (0, 5, 7, 11, 15)


def draft(source: Sequence[int], reply: Sequence[int], limit: int) -> list[int]:
    """What follows the longest end of `reply` that `source` holds."""
    longest, end = 0, 0
    for place, token in enumerate(source[:-1]):
        if token != reply[-1]:
            continue
        length = 1
        while length < len(reply) and length <= place and source[place - length] == reply[-1 - length]:
            length += 1
        if length > longest:
            longest, end = length, place + 1
    return list(source[end : end + min(limit, _LENGTH_BY_MATCH[min(longest, len(_LENGTH_BY_MATCH) - 1)])])
