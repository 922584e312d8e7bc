from engine.dialogue import Turn
from engine.ranking.cues import PAUSE_SECONDS, Segment, read_cues, split_thread
from engine.ranking.keywords import topic_keywords

CHANNEL = [
    Turn("user", "Who built the pyramids?", "a"),
    Turn("user", "How do volcanoes form?", "b"),
    Turn("bot", "Egyptians did.", reply_to=0),
    Turn("bot", "From magma.", reply_to=1),
]


def texts(turns):
    return [[turn.text for turn in part] for part in split_thread(turns)]


def test_the_askers_own_exchange_is_the_thread():
    thread, others = texts([*CHANNEL, Turn("user", "When?", "a")])
    assert thread == ["Who built the pyramids?", "Egyptians did.", "When?"]
    assert others == ["From magma."]


def test_a_reply_joins_the_exchange_that_it_points_at():
    assert texts([*CHANNEL, Turn("user", "How hot?", "a", reply_to=3)]) == [
        ["How do volcanoes form?", "From magma.", "How hot?"],
        [],
    ]


def test_a_newcomer_joins_whatever_is_going_on():
    assert len(texts([*CHANNEL, Turn("user", "Why?", "c")])[0]) == 5


def test_the_topic_restarts_after_a_long_pause_unless_it_is_replied_to():
    old = Turn("user", "Who built the pyramids?", time=0)
    assert texts([old, Turn("user", "When?", time=PAUSE_SECONDS + 1)]) == [["When?"], []]
    assert texts([old, Turn("user", "When?", time=PAUSE_SECONDS + 1, reply_to=0)])[0] == [old.text, "When?"]


def test_a_long_conversation_keeps_its_opening_and_stays_bounded():
    cues = read_cues([Turn("user", "Tell me about the Suez Canal"), *[Turn("user", "and then?")] * 400])
    assert len(cues) < 16
    assert [cue.text for cue in cues if cue.segment == Segment.TOPIC] == ["tell suez canal"]


def test_textrank_prefers_the_words_that_hold_a_text_together():
    text = "Bees make honey. Farmers rent bees for orchards. Wild bees nest underground, and cold kills bees."
    assert topic_keywords(text, 1) == ["bees"]
    assert topic_keywords("of the") == []
