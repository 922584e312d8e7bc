"""The texts that CAGAR reads: a conversation's, and a quote's."""

from collections.abc import Sequence

from engine.dialogue import Turn
from engine.knowledge.terms import words
from engine.quotes.cagar import View
from engine.quotes.quote import Quote
from engine.ranking.cues import since_pause
from engine.ranking.keywords import topic_keywords

_LOCAL_TURNS = 4
_ENOUGH_WORDS = 35
_MAX_WORDS = 120
_KEYWORDS = 4
_MAX_SITUATIONS = 12


def recent_texts(turns: Sequence[Turn]) -> list[str]:
    """What people have said since the last long pause. The bot's own turns count only when there are no others."""
    recent = turns[since_pause(turns) :]
    spoken = [turn for turn in recent if turn.speaker == "user"] or recent
    return [" ".join(turn.text.split()[-_MAX_WORDS:]) for turn in spoken if words(turn.text)]


def context_text(texts: Sequence[str]) -> str:
    """The local context, after topic keywords from whatever came before it (§5.2.1)."""
    local: list[str] = []
    taken = 0
    while taken < min(len(texts), _LOCAL_TURNS) and len(local) < _ENOUGH_WORDS:
        taken += 1
        local = texts[-taken].split() + local
    topic = ", ".join(topic_keywords(" ".join(texts[-3 * _LOCAL_TURNS : -taken]), _KEYWORDS))
    return " ".join(([f"({topic})"] if topic else []) + local[-_MAX_WORDS:])


def views_of(quote: Quote) -> list[tuple[View, str]]:
    """The quote's own text comes first."""
    meanings = [(View.MEANING, quote.meaning)] if quote.meaning else []
    situations = [(View.SITUATION, " ".join(text.split()[-_MAX_WORDS:])) for text in quote.situations[:_MAX_SITUATIONS]]
    return [(View.TEXT, quote.text), *meanings, *situations]
