"""The step before a reply: an approved answer that fits the conversation is sent in its place."""

from collections.abc import Sequence
from dataclasses import dataclass

from engine.approvals.store import Approval, Approvals, gist
from engine.dialogue import OPERATOR_SPACE, Reply, Scope, Turn
from engine.generation.citing import cite
from engine.models import Models
from engine.selection.approved import Approved
from engine.worker import Worker

_PREPARED_AT_ONCE = 100


@dataclass(frozen=True)
class ApprovedReplier:
    models: Models
    store: Approvals
    worker: Worker

    async def reply(self, turns: Sequence[Turn], scope: Scope) -> Reply | None:
        if not (readable := await self.store.readable(scope)):
            return None
        # Of two answers to one question, a channel's outranks its space's, and that the operator's.
        readable.sort(key=lambda each: (each.shelf.space != OPERATOR_SPACE, each.shelf.audience))
        candidates = list({gist(each.question): each for each in readable}.values())
        answers = list(map(_as_texts, candidates))
        approver = await self.worker(lambda: self.models.approver)
        for start in range(0, len(answers), _PREPARED_AT_ONCE):
            await self.worker(approver.prepare, answers[start : start + _PREPARED_AT_ONCE])
        while (place := await self.worker(approver, turns, answers)) is not None:
            approval = candidates.pop(place)
            if (passages := await self.store.passages(approval, scope)) is not None:
                pairs = zip(passages, approval.grounds, strict=True)
                citations = tuple(cite(passage, ground.excerpt, ground.answer) for passage, ground in pairs)
                return Reply(approval.reply, "grounded", citations, approved=True)
            del answers[place]
        return None


def _as_texts(approval: Approval) -> Approved:
    return Approved(approval.reply, approval.question, " ".join(ground.excerpt for ground in approval.grounds))
