"""Step 1 of a reply: the parts of a conversation that may point at a passage."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

from engine.dialogue import Turn
from engine.ranking.keywords import topic_keywords

PAUSE_SECONDS = 3 * 3600

_OWN_TURNS = 10
_OTHERS_TURNS = 2
_OPENING_TURNS = 3
_LOCAL_TURNS = 3
_LOCAL_WORDS = 40
_PREVIOUS_WORDS = 24


class Segment(IntEnum):
    MESSAGE = 0
    USER = 1
    BOT = 2
    OPENING = 3
    TOPIC = 4
    LOCAL = 5
    """The last few turns as one text, so that their tokens attend to each other."""
    OTHERS = 6
    """A turn of somebody else's exchange."""


@dataclass(frozen=True)
class Cue:
    segment: Segment
    text: str
    age: int = 0
    """How many turns before the message."""


def read_cues(turns: Sequence[Turn]) -> list[Cue]:
    """The message itself comes first."""
    thread, others = split_thread(turns)
    *earlier, message = thread
    cues = [Cue(Segment.MESSAGE, message.text)]
    for age, turn in enumerate(reversed(earlier[-_OWN_TURNS:]), 1):
        cues.append(Cue(Segment.BOT if turn.speaker == "bot" else Segment.USER, turn.text, age))
    cues += [Cue(Segment.OTHERS, turn.text, age) for age, turn in enumerate(reversed(others[-_OTHERS_TURNS:]), 1)]
    if earlier:
        local = [" ".join(turn.text.split()[:_LOCAL_WORDS]) for turn in thread[-_LOCAL_TURNS:]]
        topic = topic_keywords(" ".join(turn.text for turn in earlier[:_OPENING_TURNS]))
        cues += [Cue(Segment.LOCAL, " ".join(local)), Cue(Segment.TOPIC, " ".join(topic), len(earlier))]
    if len(earlier) > _OWN_TURNS:
        cues.append(Cue(Segment.OPENING, earlier[0].text, len(earlier)))
    return cues


def previous_message(cues: Sequence[Cue]) -> str:
    """The end of what the asker said last time, if anything."""
    return next((" ".join(cue.text.split()[-_PREVIOUS_WORDS:]) for cue in cues if cue.segment == Segment.USER), "")


def split_thread(turns: Sequence[Turn]) -> tuple[list[Turn], list[Turn]]:
    """The exchange that the last turn continues, and what others have said since its previous turn.

    An exchange is the asker's turns, the bot's answers to them, and the reply chain. Someone who has said nothing yet
    joins whatever is going on. Nothing before a long pause counts, unless it is replied to.
    """
    last = len(turns) - 1
    recent = range(since_pause(turns), last)
    chain = _reply_chain(turns)
    own = {index for index in recent if _addressee(turns, index) == turns[last].author}
    if chain:
        owner = _addressee(turns, chain[0])
        own = {index for index in recent if index < chain[0] and _addressee(turns, index) == owner} | set(chain)
    elif not own:
        own = set(recent)
    others = [] if chain else [turns[index] for index in recent if index > max(own)]
    return [turns[index] for index in [*sorted(own), last]], others


def since_pause(turns: Sequence[Turn]) -> int:
    """The index of the first turn after the latest long pause."""
    for index in range(len(turns) - 1, 0, -1):
        before, after = turns[index - 1].time, turns[index].time
        if before is not None and after is not None and after - before > PAUSE_SECONDS:
            return index
    return 0


def _reply_chain(turns: Sequence[Turn]) -> list[int]:
    chain = [len(turns) - 1]
    while (parent := turns[chain[-1]].reply_to) is not None and 0 <= parent < chain[-1]:
        chain.append(parent)
    return chain[1:]


def _addressee(turns: Sequence[Turn], index: int) -> str | None:
    """Whose exchange a turn belongs to: its author's or, for the bot's, the person's whom it answers."""
    while turns[index].speaker == "bot" and index > 0:
        parent = turns[index].reply_to
        index = parent if parent is not None and 0 <= parent < index else index - 1
    return turns[index].author if turns[index].speaker == "user" else None
