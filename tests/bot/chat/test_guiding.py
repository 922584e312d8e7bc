import asyncio
import dataclasses
import json

import pytest

from bot.chat import guiding, phrases, tables
from bot.chat.chat import open_chat
from bot.chat.guiding import NEXT, STOP
from engine.dialogue import Scope
from engine.errors import QuothError
from tests.bot.chat.room import BOB, HALL, Room, place, rows, until
from tests.scripted import ANSWER


@pytest.fixture
async def room(room):
    await room.moderate("goals", "set Rules → Roles -> Events > Games")
    return room


async def test_it_leads_through_every_goal_with_sources_and_ends(room, database):
    await room.moderate("goals", "fact 3 Movie night | day | Friday")
    first = await room.command("guide")
    assert first == f"{phrases.GUIDE_WELCOME}\n\nStep 1 of 4: Rules\nRules matter.\n\nSource: Handbook"
    assert "“Rules matter.”" in await room.command("sources")
    await room.press(list(room.posts)[-2], NEXT.data)
    assert room.texts[-1].startswith("Step 2 of 4: Roles")
    await room.ask("Next!")
    assert room.texts[-1] == f"Step 3 of 4: Events\nMovie night — day: Friday\n\n{phrases.APPROVED_MARK}"
    assert (await room.command("guide")).endswith(phrases.GUIDE_OVER)
    assert not (room.last.buttons or await rows(database, tables.tours))
    assert "Step 1" in await room.command("guide")


async def test_a_question_is_answered_and_what_was_covered_is_skipped(room, engine):
    await room.command("guide")
    await room.say("Games are fun", author=BOB)
    await room.ask("When are events?")
    answer, step = room.texts[-2:]
    assert answer.startswith(ANSWER.text)
    assert step.startswith(phrases.GUIDE_SKIPS.format(goals="Events") + "\n\nStep 2")
    assert [turn.text for turn in engine.asked_steps[-1].turns] == [
        "Rules: Rules matter.",
        "When are events?",
        ANSWER.text,
    ]
    await room.ask("I know the games")
    assert room.texts[-1].endswith(phrases.GUIDE_OVER) and len(engine.asked) == 1


async def test_a_remark_about_what_one_lacks_gets_its_answer(room):
    await room.command("guide")
    await room.ask("I don't have any roles")
    assert room.texts[-2].startswith(ANSWER.text)


async def test_it_follows_only_its_own_person_and_conversation_and_only_for_a_while(chat, room, monkeypatch):
    await room.command("guide")
    step, elsewhere = room.last_id, Room(chat, place(conversation="11"))
    await room.ask("When?", author=BOB)
    await room.press(step, NEXT.data, author=BOB)
    await elsewhere.ask("When?")
    monkeypatch.setattr(guiding, "ATTENTION_SECONDS", 0)
    await room.ask("When?")
    assert "Step 2" not in str(room.texts[1:] + elsewhere.texts)
    await asyncio.gather(room.press(step, NEXT.data), room.press(step, NEXT.data))
    assert room.texts[-2].startswith("Step 2") and room.texts[-1] == phrases.NOT_YOUR_STEP


async def test_it_can_be_stopped_and_restarted(room):
    def press_stop():
        return room.press(room.last_id, STOP.data)

    for stop in (lambda: room.command("guide", "stop"), lambda: room.ask("Stop"), press_stop):
        assert "Step 1" in await room.command("guide")
        await stop()
        assert room.texts[-1] == phrases.GUIDE_STOPPED
    assert await room.command("guide", "stop") == phrases.NO_TOUR
    assert ["Step 1" in await room.command("guide", how) for how in ("", "restart", "")] == [True, True, False]


async def test_it_survives_a_restart_a_failure_and_a_change_of_goals(room, settings, database, engine, monkeypatch):
    async def fail(*_, **__):
        raise QuothError("No engine.")

    await room.command("guide")
    with monkeypatch.context() as patch:
        patch.setattr(engine, "guide", fail)
        assert await room.command("guide") == "No engine."
    await room.moderate("goals", "set Parking > Rules > Events")
    async with open_chat(settings, database, engine) as chat:
        assert [(await Room(chat).command("guide"))[:6] for _ in range(2)] == ["Step 1", "Step 3"]


@pytest.mark.parametrize("erase", [("forget",), ("reset",), ("privacy", "optout"), ()])
async def test_ones_place_is_exported_and_goes_with_ones_messages(room, settings, database, engine, erase):
    await room.command("guide")
    await room.command("privacy", "export")
    assert json.loads(room.last.file.data)["guides"] == [{"conversation": HALL.conversation, "covered": ["Rules"]}]
    if erase:
        await room.command(*erase)
    else:
        async with open_chat(dataclasses.replace(settings, history_days=0), database, engine):
            pass
    assert not (await rows(database, tables.tours) or await rows(database, tables.turns))


async def test_a_forget_during_a_step_is_not_undone(chat, room, database, engine, monkeypatch):
    async def slow(*arguments, guide=engine.guide, **options):
        step = await guide(*arguments, **options)
        await forgotten.wait()
        return step

    await room.command("guide")
    forgotten, steps = asyncio.Event(), len(engine.asked_steps)
    monkeypatch.setattr(engine, "guide", slow)
    stepping = asyncio.create_task(room.command("guide"))
    await until(lambda: len(engine.asked_steps) > steps)
    await Room(chat, place(conversation="11")).command("forget")
    forgotten.set()
    await stepping
    assert not await rows(database, tables.turns)


async def test_someone_who_opted_out_gets_it_whole_and_nothing_is_stored(room, database):
    await room.command("privacy", "optout")
    whole = await room.command("guide")
    assert whole.startswith(phrases.GUIDE_OPTED_OUT) and whole.count("Source: Handbook") == 4
    assert not await rows(database, tables.turns)


async def test_it_reads_what_moderators_taught_for_that_place_and_stays_in_its_space(chat, room, engine):
    assert engine.asked_steps[-1].scope == Scope(HALL.space)
    await room.command("guide")
    assert engine.asked_steps[-1].scope == Scope(HALL.space, frozenset([HALL.conversation]))
    assert await Room(chat, place("2", "20")).command("guide") == phrases.NO_GUIDE


async def test_facts_stay_with_their_goal_until_cleared(room):
    await room.moderate("goals", "fact 1 Be kind.")
    assert "Step 2 of 2: rules\nBe kind." in await room.moderate("goals", "set Roles > rules")
    assert "Be kind." not in await room.moderate("goals", "clear 2")
    await room.command("guide")
    assert await room.moderate("goals", "off") == phrases.GOALS_REMOVED
    await room.ask("next")
    assert room.texts[-1] == phrases.GUIDE_OVER
    assert await room.command("guide") == phrases.NO_GUIDE


@pytest.mark.parametrize(
    ("argument", "notice"),
    [
        ("set > >", "/goals set"),
        ("Rules", "/goals set"),
        ("fact 1", "/goals set"),
        ("fact 9 Be kind.", "Give me the number"),
        ("fact 1 " + "x" * 301, "A goal can have"),
        ("set " + ">".join("abcdefghijklm"), "A guide can have"),
    ],
)
async def test_a_bad_change_leaves_the_guide_as_it_was(room, argument, notice):
    before = room.texts[-1]
    assert (await room.moderate("goals", argument)).startswith(notice)
    assert await room.moderate("goals") == before
