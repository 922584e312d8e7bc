"""Brings a shelf up to date with what one source holds, doing work only for what changed."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import count

from sqlalchemy import delete, func, select

from engine.database import Database
from engine.errors import QuothError
from engine.knowledge import store
from engine.knowledge.documents import Encoding, PassageEncoder, Wording
from engine.knowledge.drafts import Draft, Reading, draft
from engine.knowledge.sources import Entry, Finding, Gone, Origin, Outcome, State
from engine.knowledge.store import BATCH, StoredFile
from engine.knowledge.tables import documents, files, passages

Progress = Callable[[int, int], None]
"""Told how many passages are encoded, and how many have been found so far that need it."""

_BAD_ROWS_SHOWN = 10


@dataclass(frozen=True)
class _Change:
    """A part of one file's changes. Only the last part has a stamp, removals and outcomes."""

    entry: Entry
    stored: StoredFile | None
    drafts: Sequence[Draft]
    removed: Sequence[str] = ()
    outcomes: Sequence[Outcome] = ()


@dataclass
class Learning:
    """One run. Changes gather, across files, until they fill a call to the encoder and then one transaction."""

    database: Database
    encoder: PassageEncoder
    origin: Origin
    progress: Progress | None = None
    _waiting: list[_Change] = field(default_factory=list)
    _names: set[str] = field(default_factory=set)
    _found: int = 0
    _done: int = 0

    async def run(self, findings: AsyncIterator[Sequence[Finding]]) -> AsyncIterator[Outcome]:
        async for group in findings:
            for batch in store.batches(group):
                async for outcome in self._take(batch):
                    yield outcome
        for outcome in await self._commit():
            yield outcome

    async def _take(self, findings: Sequence[Finding]) -> AsyncIterator[Outcome]:
        locations = [finding.location for finding in findings if not isinstance(finding, Outcome)]
        async with self.database.read() as connection:
            stored = await store.stored_files(connection, self.origin.shelf, locations)
        gone = [stored[each.location] for each in findings if isinstance(each, Gone) and each.location in stored]
        if gone:
            async with self.database.write() as connection:
                await connection.execute(delete(files).where(files.c.id.in_([file.id for file in gone])))
        for file in gone:
            yield Outcome(file.name, "removed")
        for finding in findings:
            if isinstance(finding, Outcome):
                yield finding
            elif isinstance(finding, Entry):
                async for outcome in self._learn(finding, stored.get(finding.location)):
                    yield outcome

    async def _learn(self, entry: Entry, stored: StoredFile | None) -> AsyncIterator[Outcome]:
        if stored and entry.stamp and entry.stamp == stored.stamp:
            yield Outcome(stored.name, "unchanged")
            return
        entry = replace(entry, name=stored.name if stored else await self._free_name(entry.name))
        try:
            reading = await asyncio.to_thread(draft, replace(await entry.load(), name=entry.name))
            change = await self._compare(entry, stored, reading)
        except QuothError as error:
            yield Outcome(entry.name, "failed", f"{error} I kept the earlier version." if stored else str(error))
            return
        self._found += _size(change.drafts)
        part: list[Draft] = []
        waiting = sum(_size(waiting.drafts) for waiting in self._waiting[-BATCH:])
        for each in change.drafts:
            if waiting >= BATCH:
                self._waiting.append(_Change(replace(entry, stamp=None), stored, part))
                for outcome in await self._commit():
                    yield outcome
                part, waiting = [], 0
            part.append(each)
            waiting += len(each.pieces)
        self._waiting.append(replace(change, drafts=part))
        if len(self._waiting) >= BATCH:
            for outcome in await self._commit():
                yield outcome

    async def _free_name(self, wanted: str) -> str:
        async with self.database.read() as connection:
            for number in count(1):
                name = wanted if number == 1 else f"{wanted} ({number})"
                namesakes = select(files.c.id).where(files.c.shelf_id == store.shelf_id(self.origin.shelf))
                if name not in self._names and not await connection.scalar(namesakes.where(files.c.name == name)):
                    break
        self._names.add(name)
        return name

    async def _compare(self, entry: Entry, stored: StoredFile | None, reading: Reading) -> _Change:
        async with self.database.read() as connection:
            digests = await store.stored_digests(connection, stored.id) if stored else {}
            held = select(func.count()).select_from(passages.join(documents))
            before = await connection.scalar(held.where(documents.c.file_id == stored.id)) if stored else 0
            if (growth := _size(reading.drafts) - (before or 0)) > 0:
                await store.check_room(connection, self.origin.shelf.space, growth + self._found - self._done)
        drafts = [each for each in reading.drafts if digests.get(each.key) != each.digest]
        # A row that has become unreadable keeps its earlier version.
        unread = "\n".join(row.text for row in reading.bad_rows)
        removed = [key for key in digests.keys() - {each.key for each in reading.drafts} if key not in unread]
        state: State = "added" if not stored else "updated" if drafts or removed else "unchanged"
        outcomes = [Outcome(entry.name, state, _describe(reading, drafts, removed) if state != "unchanged" else "")]
        outcomes += [Outcome(entry.name, "failed", row.reason) for row in reading.bad_rows[:_BAD_ROWS_SHOWN]]
        if (more := len(reading.bad_rows) - _BAD_ROWS_SHOWN) > 0:
            outcomes.append(Outcome(entry.name, "failed", f"I left out {_counted(more, 'more bad row')}."))
        return _Change(replace(entry, stamp=None) if reading.bad_rows else entry, stored, drafts, removed, outcomes)

    async def _commit(self) -> list[Outcome]:
        changes, self._waiting = self._waiting, []
        if not changes:
            return []
        encodings = await self._encode(changes)
        async with self.database.write() as connection:
            source = await store.add_source(connection, self.origin)
            shelf = await store.add_shelf(connection, self.origin.shelf)
            heads = [(change.entry.location, change.entry.name, change.entry.stamp) for change in changes]
            ids = await store.put_files(connection, shelf, source, heads)
            for change in changes:
                await store.remove_documents(connection, ids[change.entry.location], change.removed)
            if drafts := [(ids[change.entry.location], each) for change in changes for each in change.drafts]:
                await store.put_documents(connection, shelf, drafts, encodings, self.encoder.name)
        return [outcome for change in changes for outcome in change.outcomes]

    async def _encode(self, changes: Sequence[_Change]) -> dict[Wording, Encoding]:
        replaced = [(change.stored.id, each.key) for change in changes if change.stored for each in change.drafts]
        async with self.database.read() as connection:
            encodings = await store.stored_encodings(connection, replaced, self.encoder.name) if replaced else {}
        wordings = [piece.wording for change in changes for each in change.drafts for piece in each.pieces]
        fresh = [wording for wording in dict.fromkeys(wordings) if wording not in encodings]
        self._advance(len(wordings) - len(fresh))
        # A batch that overshoots by a document's tail is still one call.
        for batch in [fresh] if 0 < len(fresh) < 2 * BATCH else store.batches(fresh):
            encodings.update(zip(batch, await self.encoder.encode(batch), strict=True))
            self._advance(len(batch))
        return encodings

    def _advance(self, passages: int) -> None:
        self._done += passages
        if self.progress and self._found:
            self.progress(self._done, self._found)


def _size(drafts: Sequence[Draft]) -> int:
    return sum(len(each.pieces) for each in drafts)


def _describe(reading: Reading, drafts: Sequence[Draft], removed: Sequence[str]) -> str:
    parts = [_counted(len(drafts), "document")] if len(reading.drafts) > 1 or removed else []
    parts.append(_counted(_size(drafts), "passage"))
    return ", ".join(parts) + (f"; {_counted(len(removed), 'document')} removed" if removed else "")


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
