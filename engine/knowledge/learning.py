"""Brings a shelf up to date with what one source holds, doing work only for what changed."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field, replace

from sqlalchemy import delete, update

from engine.database import Database
from engine.errors import QuothError
from engine.knowledge import limits, store
from engine.knowledge.documents import Encoding, PassageEncoder, Wording
from engine.knowledge.drafts import Draft, Reading, draft
from engine.knowledge.parser import Parser
from engine.knowledge.readers.file import NotADocumentError
from engine.knowledge.sources import Entry, Finding, GoneError, Origin, Outcome, State
from engine.knowledge.store import BATCH, StoredFile
from engine.knowledge.tables import files, sources

Progress = Callable[[int, int], None]
"""Told how many passages are encoded, and how many have been found so far that need it."""

_BAD_ROWS_SHOWN = 10
_PLAIN_FORMATS = (".md", ".txt", ".jsonl")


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
    is_refresh: bool = False
    """A refresh must not bring back a source that was removed while it ran."""
    _parser: Parser = field(default_factory=Parser)
    _waiting: list[_Change] = field(default_factory=list)
    _names: set[str] = field(default_factory=set)
    _room: int = 0
    _found: int = 0
    _queued: int = 0
    _done: int = 0

    async def run(self, findings: AsyncGenerator[list[Finding], None]) -> AsyncIterator[Outcome]:
        async with self.database.read() as connection:
            self._room = limits.MAX_SPACE_PASSAGES - await store.space_size(connection, self.origin.shelf.space)
        try:
            async with aclosing(findings):
                async for group in findings:
                    for batch in store.batches(group):
                        async for outcome in self._take(batch):
                            yield outcome
        finally:
            await self._parser.close()
        for outcome in await self._commit():
            yield outcome
        async with self.database.write() as connection:
            await connection.execute(update(sources).where(store.is_source(self.origin)).values(checked=time.time()))

    async def _take(self, findings: Sequence[Finding]) -> AsyncIterator[Outcome]:
        locations = [finding.location for finding in findings if not isinstance(finding, Outcome)]
        async with self.database.read() as connection:
            stored = await store.stored_files(connection, self.origin.shelf, locations)
            new = [each.name for each in findings if isinstance(each, Entry) and each.location not in stored]
            self._names |= await store.taken_names(connection, self.origin.shelf, new)
        for finding in findings:
            if isinstance(finding, Outcome):
                yield finding
            elif isinstance(finding, Entry):
                async for outcome in self._learn(finding, stored.get(finding.location)):
                    yield outcome
            elif finding.location in stored:
                yield await self._remove(stored[finding.location])

    async def _remove(self, file: StoredFile) -> Outcome:
        async with self.database.write() as connection:
            self._room += await store.file_size(connection, file.id)
            await connection.execute(delete(files).where(files.c.id == file.id))
        self._names.discard(file.name)
        return Outcome(file.name, "removed")

    async def _learn(self, entry: Entry, stored: StoredFile | None) -> AsyncIterator[Outcome]:
        if stored and entry.stamp and entry.stamp == stored.stamp:
            yield Outcome(stored.name, "unchanged")
            return
        entry = replace(entry, name=stored.name if stored else await self._free_name(entry.name))
        try:
            change = await self._compare(entry, stored, await self._read(entry))
        except QuothError as error:
            yield await self._give_up(entry, stored, error)
            return
        self._found += _size(change.drafts)
        part: list[Draft] = []
        for each in change.drafts:
            if self._queued - self._done >= BATCH:
                if part:
                    self._waiting.append(_Change(replace(entry, stamp=None), stored, part))
                for outcome in await self._commit():
                    yield outcome
                part = []
            part.append(each)
            self._queued += len(each.pieces)
        self._waiting.append(replace(change, drafts=part))
        if len(self._waiting) >= BATCH:
            for outcome in await self._commit():
                yield outcome

    async def _read(self, entry: Entry) -> Reading:
        """Only the operator's own plain files are read in this process."""
        file = replace(await entry.load(), name=entry.name)
        if self.origin.kind == "path" and file.suffix in _PLAIN_FORMATS:
            return await asyncio.to_thread(draft, file)
        return await self._parser.read(file)

    async def _give_up(self, entry: Entry, stored: StoredFile | None, error: QuothError) -> Outcome:
        if stored and isinstance(error, GoneError):
            return await self._remove(stored)
        if stored:
            return Outcome(entry.name, "failed", f"{error} I kept the earlier version.")
        is_skipped = isinstance(error, NotADocumentError) and entry.location != self.origin.location
        return Outcome(entry.name, "skipped" if is_skipped else "failed", str(error))

    async def _free_name(self, wanted: str) -> str:
        """Files of one name in different folders get different ids."""
        name, number = wanted, 1
        while name in self._names:
            number += 1
            name = f"{wanted} ({number})"
            async with self.database.read() as connection:
                self._names |= await store.taken_names(connection, self.origin.shelf, [name])
        self._names.add(name)
        return name

    async def _compare(self, entry: Entry, stored: StoredFile | None, reading: Reading) -> _Change:
        digests: dict[str, bytes] = {}
        growth = _size(reading.drafts)
        if stored:
            async with self.database.read() as connection:
                digests = await store.stored_digests(connection, stored.id)
                growth -= await store.file_size(connection, stored.id)
        if growth > max(self._room, 0):
            raise QuothError(f"A space holds at most {limits.MAX_SPACE_PASSAGES:,} passages. Remove a source first.")
        self._room -= growth
        drafts = [each for each in reading.drafts if digests.get(each.key) != each.digest]
        # A row that has become unreadable keeps its earlier version.
        unread = "\n".join(row.text for row in reading.bad_rows)
        removed = [key for key in digests.keys() - {each.key for each in reading.drafts} if key not in unread]
        state: State = "added" if not stored else "updated" if drafts or removed else "unchanged"
        remarks = await self._namesakes(entry, [each.key for each in drafts if each.key not in digests])
        detail = "; ".join([*_describe(reading, drafts, removed), *reading.remarks, *remarks])
        outcomes = [Outcome(entry.name, state, detail), *_failures(entry.name, reading)]
        return _Change(replace(entry, stamp=None) if reading.bad_rows else entry, stored, drafts, removed, outcomes)

    async def _namesakes(self, entry: Entry, keys: Sequence[str]) -> list[str]:
        """Rows keep their ids even where another file has them too, so the report says so."""
        own = set(keys) - {entry.name}
        if not own:
            return []
        async with self.database.read() as connection:
            shared = await store.shared_keys(connection, self.origin.shelf, list(own), entry.location)
        shared.update(change.entry.name for change in self._waiting for each in change.drafts if each.key in own)
        return [f"it shares {_counted(ids, 'id')} with {name}, and I kept both" for name, ids in shared.most_common(3)]

    async def _commit(self) -> list[Outcome]:
        changes, self._waiting = self._waiting, []
        if not changes:
            return []
        encodings = await self._encode(changes)
        async with self.database.write() as connection:
            if self.is_refresh and not await store.find_source(connection, self.origin):
                raise QuothError("It was removed meanwhile.")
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


def _describe(reading: Reading, drafts: Sequence[Draft], removed: Sequence[str]) -> list[str]:
    documents = f"{_counted(len(drafts), 'document')}, " if len(reading.drafts) > 1 else ""
    learned = [documents + _counted(_size(drafts), "passage")] if drafts else []
    return [*learned, f"{_counted(len(removed), 'document')} removed"] if removed else learned


def _failures(name: str, reading: Reading) -> list[Outcome]:
    reasons = [row.reason for row in reading.bad_rows[:_BAD_ROWS_SHOWN]]
    if (more := len(reading.bad_rows) - _BAD_ROWS_SHOWN) > 0:
        reasons.append(f"I left out {_counted(more, 'more bad row')}.")
    return [Outcome(name, "failed", reason) for reason in reasons]


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
