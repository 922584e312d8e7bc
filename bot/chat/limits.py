"""How much the bot takes on: rate limits, and few answers to questions that have gone stale."""

import time
from collections import OrderedDict, deque

from bot.chat import phrases
from bot.chat.events import Place

PERSON_PER_MINUTE = 60
SPACE_PER_MINUTE = 300
STALE_SECONDS = 15 * 60
STALE_ANSWERS = 3
"""In one conversation, within `STALE_SECONDS`."""
NOTICE_SECONDS = 10 * 60


class _Window:
    """At most `limit` events for each key in any `seconds`."""

    def __init__(self, limit: int, seconds: float) -> None:
        self._limit = limit
        self._seconds = seconds
        self._times: OrderedDict[str, deque[float]] = OrderedDict()

    def take(self, key: str, now: float) -> bool:
        since = now - self._seconds
        while self._times and next(iter(self._times.values()))[-1] <= since:
            self._times.popitem(last=False)
        times = self._times.setdefault(key, deque(maxlen=self._limit))
        if len(times) == self._limit and times[0] > since:
            return False
        times.append(now)
        self._times.move_to_end(key)
        return True


class Limits:
    """Each check returns the sentence that declines a request, or else counts the request."""

    def __init__(self) -> None:
        self._people = _Window(PERSON_PER_MINUTE, 60)
        self._inline = _Window(PERSON_PER_MINUTE, 60)
        self._spaces = _Window(SPACE_PER_MINUTE, 60)
        self._stale = _Window(STALE_ANSWERS, STALE_SECONDS)
        self._notices = _Window(1, NOTICE_SECONDS)

    def overload(self, place: Place, person: str, written: float) -> str | None:
        """By the time of writing, so that a backlog which arrives all at once is not taken for a burst."""
        if place.platform == "terminal":
            return None
        if not self._people.take(person, written):
            return phrases.SLOW_DOWN
        return None if self._spaces.take(place.space, written) else phrases.TOO_BUSY

    def allows_inline(self, person: str) -> bool:
        """Counted apart, since a query is sent at every pause in typing, and by strangers too."""
        return self._inline.take(person, time.time())

    def lateness(self, place: Place, written: float) -> str | None:
        now = time.time()
        return None if now - written < STALE_SECONDS or self._stale.take(place.conversation, now) else phrases.TOO_LATE

    def is_news(self, sentence: str, place: Place, person: str) -> bool:
        """Whether the person, or the conversation, has not been told this lately."""
        audience = person if sentence == phrases.SLOW_DOWN else place.conversation
        return self._notices.take(f"{audience} {sentence}", time.time())
