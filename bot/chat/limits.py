"""How much the bot takes on: rate limits, and few answers to questions that have gone stale."""

import time
from collections import OrderedDict, deque

from bot.chat import phrases
from bot.chat.events import Place

PERSON_PER_MINUTE = 60
SPACE_PER_MINUTE = 300
FAILED_LOOKUPS_PER_MINUTE = 10
"""Of one person's membership, each of which costs a request for every admitted group."""
STALE_SECONDS = 15 * 60
STALE_ANSWERS = 3
"""In one conversation, within `STALE_SECONDS`."""
NOTICE_SECONDS = 10 * 60


class Window:
    """At most `limit` events for each key in any `seconds`."""

    def __init__(self, limit: int, seconds: float) -> None:
        self._limit = limit
        self._seconds = seconds
        self._times: OrderedDict[str, deque[float]] = OrderedDict()

    def is_full(self, key: str, now: float) -> bool:
        times = self._times.get(key, deque())
        return len(times) == self._limit and times[0] > now - self._seconds

    def take(self, key: str, now: float) -> bool:
        while self._times and next(iter(self._times.values()))[-1] <= now - self._seconds:
            self._times.popitem(last=False)
        if self.is_full(key, now):
            return False
        self._times.setdefault(key, deque(maxlen=self._limit)).append(now)
        self._times.move_to_end(key)
        return True


class Limits:
    """Each check returns the sentence that declines a request, or else counts the request."""

    def __init__(self) -> None:
        self._people = Window(PERSON_PER_MINUTE, 60)
        self._inline = Window(PERSON_PER_MINUTE, 60)
        self._spaces = Window(SPACE_PER_MINUTE, 60)
        self._stale = Window(STALE_ANSWERS, STALE_SECONDS)
        self._notices = Window(1, NOTICE_SECONDS)

    def overload(self, place: Place, person: str, written: float) -> str | None:
        """By the time of writing, so that a backlog which arrives all at once is not taken for a burst."""
        if place.platform == "terminal":
            return None
        if not self._people.take(person, written):
            return phrases.SLOW_DOWN
        return None if self._spaces.take(place.space, written) else phrases.TOO_BUSY

    def allows_refusal(self, place: Place, person: str, written: float) -> bool:
        """It counts against the person alone, so that those who are blocked cannot use up their space's limit."""
        return place.platform == "terminal" or self._people.take(person, written)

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
