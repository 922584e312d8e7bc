"""Notices when a learned source may have changed, and has just that part learned again."""

import asyncio
import logging
import stat
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping
from contextlib import aclosing
from dataclasses import dataclass, field
from pathlib import Path

from watchfiles import awatch

from engine.errors import QuothError
from engine.knowledge.folders import covers, stamp_of
from engine.knowledge.sources import Origin, Outcome

WEB_SECONDS = 24 * 3600
RESCAN_SECONDS = 600
"""Network drives send no events, and a busy system may drop some."""

_TICK_MILLISECONDS = 500

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Look:
    is_folder: bool
    stamp: str
    """Changes when a file is saved, or when a folder is replaced or mounted."""


@dataclass
class Watch:
    """Folders send events. Single files are polled, since editors replace them. Each source has its own task."""

    checked: Callable[[], Awaitable[Mapping[Origin, float]]]
    refresh: Callable[[Origin, Collection[Path]], AsyncIterator[Outcome]]
    _looks: Mapping[Origin, _Look] = field(default_factory=dict)
    _tried: dict[Origin, float] = field(default_factory=dict)
    _changed: dict[Origin, set[Path]] = field(default_factory=dict)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            polling = False
            while True:
                try:
                    await self._watch(tasks, polling=polling)
                except QuothError as error:
                    log.warning("I can't list the sources to keep them fresh. %s", error)
                    await asyncio.sleep(5)
                except (OSError, RuntimeError) as error:
                    if not polling and not isinstance(error, FileNotFoundError):
                        log.warning("I can't watch folders for changes (%s), so I will poll them.", error)
                        polling = True
                    await asyncio.sleep(1)
                    await self._poll(tasks)

    async def _watch(self, tasks: asyncio.TaskGroup, *, polling: bool) -> None:
        """Returns when the set of folders to watch has changed."""
        await self._poll(tasks)
        folders = self._folders()
        if not folders:
            await asyncio.sleep(_TICK_MILLISECONDS / 1000)
            return
        roots = {origin: Path(origin.location) for origin in folders}
        events = awatch(
            *set(roots.values()),
            watch_filter=None,
            debounce=1000,
            step=100,
            rust_timeout=_TICK_MILLISECONDS,
            yield_on_timeout=True,
            force_polling=polling or None,
            poll_delay_ms=2000,
            ignore_permission_denied=True,
        )
        # The first scan follows the first tick, so that no change can fall between scanning and watching.
        rescan_at = 0.0
        async with aclosing(events):
            async for changes in events:
                paths = {Path(path) for _, path in changes}
                if time.monotonic() >= rescan_at:
                    paths, rescan_at = set(roots.values()), time.monotonic() + RESCAN_SECONDS
                for origin, root in roots.items():
                    if parts := {path for path in paths if covers(root, path)}:
                        self._schedule(tasks, origin, parts)
                await self._poll(tasks)
                if self._folders() != folders:
                    return

    def _folders(self) -> dict[Origin, _Look]:
        return {origin: look for origin, look in self._looks.items() if look.is_folder}

    async def _poll(self, tasks: asyncio.TaskGroup) -> None:
        checked = await self.checked()
        looks = await asyncio.to_thread(_look_at, [origin for origin in checked if origin.kind == "path"])
        for origin, look in looks.items():
            if not look.is_folder and look != self._looks.get(origin):
                self._schedule(tasks, origin, {Path(origin.location)})
        self._looks = looks
        sites = {
            origin: max(when, self._tried.get(origin, 0)) for origin, when in checked.items() if origin.kind != "path"
        }
        due = [origin for origin, when in sites.items() if time.time() - when > WEB_SECONDS]
        if due and sites.keys().isdisjoint(self._changed):  # One at a time, since several may share a host.
            self._tried[due[0]] = time.time()
            self._schedule(tasks, due[0], set())

    def _schedule(self, tasks: asyncio.TaskGroup, origin: Origin, parts: set[Path]) -> None:
        if origin not in self._changed:
            tasks.create_task(self._catch_up(origin))
        self._changed.setdefault(origin, set()).update(parts)

    async def _catch_up(self, origin: Origin) -> None:
        while True:
            parts, self._changed[origin] = self._changed[origin], set()
            try:
                async for outcome in self.refresh(origin, [part for part in parts if parts.isdisjoint(part.parents)]):
                    if outcome.state not in ("unchanged", "skipped"):
                        level = logging.WARNING if outcome.state == "failed" else logging.INFO
                        log.log(level, "%s: %s. %s", outcome.name, outcome.state, outcome.detail)
            except Exception as error:  # One source's fault must not end the watch on the others.
                log.warning("I couldn't refresh a source. %s", error, exc_info=not isinstance(error, QuothError))
            if not self._changed[origin]:
                del self._changed[origin]
                return


def _look_at(origins: Collection[Origin]) -> dict[Origin, _Look]:
    looks = {}
    for origin in origins:
        try:
            status = Path(origin.location).stat()
        except OSError:
            continue
        is_folder = stat.S_ISDIR(status.st_mode)
        looks[origin] = _Look(is_folder, f"{status.st_dev}:{status.st_ino}" if is_folder else stamp_of(status))
    return looks
