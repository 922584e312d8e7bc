import dataclasses

import pytest

from bot.chat import departures, phrases, tables
from bot.chat.departures import Departures
from engine.approvals import store
from engine.approvals.tables import approvals
from engine.knowledge.documents import Shelf
from tests.bot.chat.room import ADA, BOB, HALL, Room, attachment, message, place, rows
from tests.scripted import UNKNOWN

HANDBOOK = "# Hours\n\nWelcome.\n\n## Hall\n\nThe hall opens at nine.{hall}\n\n## Bar\n\nThe bar opens at {bar}."
TYPED = "Are dogs allowed? | Yes, on a lead."
NO_SUCH_APPROVAL = phrases.NO_SUCH_APPROVAL.replace("`", "")
MARKED = f"Yes, on a lead.\n\n{phrases.APPROVED_MARK}"


@pytest.fixture(autouse=True)
def consulted(engine):
    engine.consults_approvals = True


@pytest.fixture
def learn(engine):
    async def learn(hall="", bar="six", shelf=None):
        text = HANDBOOK.format(hall=hall, bar=bar)
        await engine.library.learn_upload("handbook.md", text.encode(), shelf or Shelf(HALL.space))

    return learn


async def is_approved(room, question):
    await room.ask(question)
    return phrases.APPROVED_MARK in room.texts[-1]


async def test_a_typed_answer_is_sent_marked_listed_replaced_and_removed(room):
    assert await room.command("approve", TYPED) == phrases.MODERATORS_ONLY
    await room.moderate("approve", "are dogs allowed | No.")
    assert (await room.moderate("approve", TYPED)).endswith("Are dogs allowed?\nYes, on a lead.")
    await room.ask("Are dogs allowed?")
    assert room.texts[-1] == MARKED
    assert (await room.command("sources")).startswith(phrases.APPROVED_SOURCES)
    assert (await room.moderate("approved", "LEAD")).startswith("2 Are dogs allowed? → Yes, on a lead.\n/approved")
    assert await room.moderate("approved", "cats") == phrases.NO_APPROVAL_MATCHES
    assert await room.moderate("approved", "remove 1") == NO_SUCH_APPROVAL
    assert await room.moderate("approved", "remove 2") == phrases.APPROVAL_REMOVED
    assert not await is_approved(room, "Are dogs allowed?")


async def test_a_cited_answer_lasts_while_its_own_passage_does(room, engine, learn):
    await learn()
    await room.ask("When does the hall open?")
    await room.moderate("approve")
    await learn(bar="seven")
    assert await is_approved(room, "When does the hall open?")
    assert "“The hall opens at nine.”" in await room.command("sources")
    await learn(hall=" It is shut in May.")
    assert not await is_approved(room, "When does the hall open?")
    assert phrases.APPROVAL_PAUSED in await room.moderate("approved")
    await learn()
    assert await is_approved(room, "When does the hall open?")
    await engine.library.remove(*await engine.library.sources())
    assert not await is_approved(room, "When does the hall open?")


async def test_a_message_is_saved_under_the_question_that_it_replied_to_or_a_typed_one(room, learn):
    asked = await room.say("Is there parking?")
    await room.moderate("approve", target=await room.say("Behind the hall.", author=BOB, reply_to=asked.id))
    assert await is_approved(room, "Is there parking?")
    unheard = message("Use `a | b`.", author=BOB)
    assert (await room.moderate("approve", target=unheard)).startswith("I need the question")
    await room.moderate("approve", "How do I pipe `a | b`?", target=unheard)
    assert await is_approved(room, "How do I pipe `a | b`?")
    await room.command("privacy", "optout", author=BOB)
    assert await room.moderate("approve", "Pipes?", target=unheard) == phrases.AUTHOR_NOT_STORED


@pytest.mark.parametrize(
    ("argument", "notice"),
    [
        ("", phrases.NOTHING_TO_APPROVE),
        ("Dogs? |", "/approve saves"),
        ("Are dogs allowed? Yes.", "/approve saves"),
        ("How much is it? | Ten.", "I need the question"),
        ("Dogs? | " + "Yes. " * 500, "The question can be up to"),
    ],
)
async def test_what_cannot_be_approved_is_refused(room, database, argument, notice):
    assert (await room.moderate("approve", argument)).startswith(notice)
    assert not await rows(database, approvals)


async def test_neither_a_refusal_nor_an_answer_from_a_shared_file_is_approved(room, engine, database):
    await room.ask("When does the hall open?")
    engine.script(UNKNOWN)
    await room.ask("Dogs?")
    assert (await room.moderate("approve", "Are dogs allowed?")).startswith(phrases.NOTHING_TO_APPROVE)
    refusal = message("I do not know.", id=room.last_id, author=dataclasses.replace(ADA, is_bot=True))
    assert (await room.moderate("approve", target=refusal)).startswith(phrases.NOTHING_TO_APPROVE)
    await room.ask("When does the hall open?", attachments=(attachment(name="handbook.md"),))
    assert (await room.moderate("approve")).startswith("That answer's source isn't")
    assert not await rows(database, approvals)


async def test_it_leaves_neither_its_space_nor_a_restricted_channel(chat, room):
    staff = Room(chat, place(conversation="11", restricted=True))
    assert phrases.LEARNED_HERE_ONLY in await staff.moderate("approve", TYPED)
    await room.moderate("approve", "Parking? | None.")
    thread, abroad = Room(chat, place(conversation="12", parent="discord:11")), Room(chat, place("2", "20"))
    for where, dogs, parking in [
        (staff, True, True),
        (thread, True, True),
        (room, False, True),
        (abroad, False, False),
    ]:
        listed = await where.moderate("approved")
        assert await is_approved(where, "Are dogs allowed?") == ("dogs" in listed) == dogs
        assert await is_approved(where, "Parking?") == ("Parking" in listed) == parking
    assert await room.moderate("approved", "remove 1") == NO_SUCH_APPROVAL


async def test_it_is_as_restricted_as_its_source(chat, room, learn):
    await learn(shelf=Shelf(HALL.space, HALL.conversation))
    await room.ask("When does the hall open?")
    await room.moderate("approve")
    assert "hall" not in await Room(chat, place(conversation="11")).moderate("approved")


async def test_the_confident_mode_joins_in_with_it(room, engine):
    engine.confidence = 0.0
    await room.moderate("settings", "mode confident")
    await room.moderate("approve", TYPED)
    await room.say("Are dogs allowed?")
    assert room.texts[-1] == MARKED


async def test_a_full_space_can_replace_an_answer_but_not_add_one(room, monkeypatch):
    monkeypatch.setattr(store, "MAX_APPROVALS", 1)
    await room.moderate("approve", TYPED)
    assert await room.moderate("approve", "Cats? | No.") == store.TOO_MANY
    assert (await room.moderate("approve", TYPED)).startswith("Approved")


async def test_answers_and_the_guide_move_with_their_space_and_are_erased_with_it(chat, room, database, monkeypatch):
    moved, other = Room(chat, place("2", "20")), Room(chat, place("3", "30"))
    for each in (room, other):
        await each.moderate("approve", TYPED)
        await each.moderate("goals", "set Rules > Roles > Events")
    await room.command("guide")
    await chat.migrate(room.place, moved.place)
    assert "Step 2" in await moved.command("guide")
    assert "dogs" in await moved.moderate("approved")
    await chat.note_membership(moved.place.space, member=False)
    monkeypatch.setattr(departures, "GRACE_DAYS", -1)
    await Departures(database).erase_overdue()
    for table in (approvals, tables.guides):
        assert [row.space for row in await rows(database, table)] == [other.place.space]
    assert not await rows(database, tables.tours)


async def test_the_last_answer_is_approved_and_not_the_guides_step_that_followed_it(room, learn):
    await learn()
    await room.moderate("goals", "set Rules > Roles > Events")
    await room.moderate("goals", "fact 2 Pick a role.")
    await room.command("guide")
    await room.ask("When does the hall open?")
    assert "Step 2" in room.texts[-1]
    assert (await room.moderate("approve", "Hall hours?")).endswith("Hall hours?\nIt opens at nine.")
