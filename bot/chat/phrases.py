"""All that people read in chat. Only `code` in these sentences is markup."""

from collections.abc import Sequence

from bot.chat.markup import highlight, parse
from bot.chat.outlet import Span
from bot.chat.splitting import text_of
from engine.approvals.store import Approval
from engine.dialogue import MAX_MESSAGE_CHARACTERS, OPERATOR_SPACE, Citation, Goal, Reply
from engine.knowledge.limits import MAX_FILE_BYTES, MEGABYTE
from engine.knowledge.sources import Outcome, Source
from engine.quotes.quote import Quote

FAILED = "Sorry, something went wrong on my side, so please try again."
NO_REPLY = "I couldn't come up with an answer to that, so please try putting it another way."
EMPTY_MESSAGE = "I didn't see any text there, so ask me something or try /help."
TOO_LONG = f"That's longer than the {MAX_MESSAGE_CHARACTERS:,} characters I can read at once, so please shorten it."
WITHDRAWN = "That question was erased before I got to it."
UNKNOWN_COMMAND = "I don't know that command, but /help lists the ones I do."
MODERATORS_ONLY = "Only moderators can do that here."
SLOW_DOWN = "That's more than I can take from one person at once, so please wait a minute and ask again."
TOO_BUSY = "I'm getting more messages here than I can answer, so if I skip yours, please ask again in a minute."
TOO_LATE = "I was away or behind, so I've skipped some older messages here. Please ask again if you still need me."
INTERRUPTED = "I was restarted before I could finish {what}, so please send it again."
CANNOT_SAVE = (
    "I can't save anything just now, because my disk is full or my database is locked. "
    "Please tell whoever runs me. I'll carry on once that is fixed."
)

NOT_ADMITTED = "I haven't been admitted here yet. Ask whoever runs me for the code, then use `/admit CODE`."
WRONG_CODE = "That code isn't right, so ask whoever runs me for the current one."
TOO_MANY_GUESSES = "That's too many wrong codes, so please try again in ten minutes."
ADMITTED = "Thank you, I'm admitted here now. Ask me something, or try /help."
ADMITTED_IN_PUBLIC = (
    f"{ADMITTED} Everyone here can read the code, so delete that message, "
    "or ask whoever runs me to run `quoth invite --revoke`."
)
ALREADY_ADMITTED = "I'm already admitted here, so no code is needed."

RESET = "I've forgotten this conversation, so we can start afresh."
FORGOTTEN = "I've erased every message of yours that I had stored, my replies to them, and quotes saved from them."
NO_SOURCES = "I haven't cited any sources here lately."
NO_SOURCES_FOR_MESSAGE = "I have no sources for that message."
SOURCES_OPTED_OUT = "You've opted out, so I keep no answers to you. This is about my last cited answer to someone else."

NO_ATTACHMENT = (
    "Attach a file, give me a link, or use /learn on a message. "
    "On Discord, `/learn pins` and `/learn thread` learn a channel's pins or a solved thread."
)
ONE_LINK = "Give me one link at a time."
NO_PINS_HERE = "I can't list the pinned messages here, so reply to each with /learn."
NO_THREAD_HERE = "Use that inside a Discord thread or forum post."
NO_MESSAGES_TO_LEARN = "I found no messages there that I may learn."
PINS_TITLE = "Pins of {channel}"
UNNAMED_THREAD = "a thread"
NO_DOCUMENTS = "No documents have been added from chat for use here, but /learn adds one."
NO_DOCUMENT_MATCHES = "No document here has those words in its name."
NO_SUCH_DOCUMENT = "Give me a number that /documents shows here, as in `/documents remove 12`."
FILE_TOO_LARGE = f"That file is larger than my limit of {MAX_FILE_BYTES // MEGABYTE} MB."
NOTHING_LEARNED = "I found nothing to learn in that file."
LEARNED_HERE_ONLY = "Not everyone can read this channel, so I'll use that only here."

SHARED = "I've read {titles}, and I'll use that only in this conversation."
SHARE_TOO_LARGE = "A shared file can be up to {limit} MB, but a moderator can add a larger one with /learn."
TOO_MANY_SHARES = "A conversation holds up to {limit} shared documents, and /reset clears them."
SHARE_OPTED_OUT = "You've opted out of storage, so I can't keep a document to answer from."

SWITCHED_OFF = "The moderators have switched me off here."
BLOCKED = "The moderators have limited who may use me here."
MODES = {
    "off": "I neither listen nor answer",
    "mention": "I answer when I'm asked",
    "thread": "I answer in a new thread when I'm mentioned",
    "forum": "I also answer each new forum post",
    "confident": "I also join in when I'm sure of an answer",
}
MODES_USAGE = "\n".join(f"`/settings mode {name}` — {meaning}" for name, meaning in MODES.items())
SETTINGS_USAGE = (
    f"`/settings mode {'|'.join(MODES)}` sets when I answer in this channel.\n"
    "`/settings persona TEXT|off` sets how I introduce myself.\n"
    "`/settings allow|block|unlist WHO` changes the lists. `/settings unlist all` empties them."
)
SETTINGS_SAVED = "Saved."
MODE_NEEDS_SERVER = "That mode works only in a Discord server."
NO_SUBJECT = (
    "Say `here` for this channel or topic. On Discord you can also mention a user, a role or a #channel. "
    "On Telegram, send the command as a reply to the person's message."
)
PERSONA_TOO_LONG = "A persona can be up to {limit} characters long."
TOO_MANY_RULES = "A community can have up to {limit} settings, so use a role, or unlist some people first."

VOTED_UP = "Thank you, I'm glad that helped."
VOTED_DOWN = "Thank you. The moderators will see that this question needs a better answer."
VOTE_EXPIRED = "I no longer have that answer on record."
VOTE_OPTED_OUT = "You've opted out of storage, so I haven't kept your vote."
GAPS = "Questions that I couldn't answer, or answered badly, the most asked first:"
NO_GAPS = "I have no unanswered or thumbed-down questions to show here."

APPROVED_MARK = "Approved by the moderators"
APPROVED_SOURCES = "The moderators approved that answer, and I sent it word for word."
APPROVE_USAGE = (
    "`/approve` saves my last cited answer, or the message that you use it on. `/approve QUESTION` saves that under "
    "your own wording of the question. `/approve QUESTION | ANSWER` saves what you type."
)
NOTHING_TO_APPROVE = "I have no cited answer to approve there."
APPROVE_NEEDS_QUESTION = (
    "I need the question that this answers, in words that make sense by themselves. "
    "Use `/approve QUESTION`, or `/approve QUESTION | ANSWER`."
)
APPROVAL_TOO_LONG = (
    "The question can be up to {question} characters long, and the answer up to {answer:,}. "
    "`/approve QUESTION | ANSWER` lets you word both."
)
APPROVED = "Approved as number {number}. When someone asks this, I'll send the answer word for word."
APPROVED_EVERYWHERE = "Like your documents, it serves every server and chat."
APPROVAL_PAUSED = "paused: its source has changed or gone"
APPROVAL_REMOVED = "I've removed that approved answer."
NO_APPROVALS = "No answers have been approved for use here."
NO_APPROVAL_MATCHES = "No approved answer here has those words."
NO_SUCH_APPROVAL = "Give me a number that /approved shows here, as in `/approved remove 12`."

GUIDE_USAGE = "/guide starts the guide or shows its next step. `/guide restart` and `/guide stop` do as they say."
NO_GUIDE = "There's no guide here yet, but you can ask me anything. Moderators can make one with /goals."
GUIDE_WELCOME = "Welcome! I'll show you around, and you can ask me questions on the way."
GUIDE_SKIPS = "We've covered {goals}, so I'll skip that."
GUIDE_OVER = "That's the end of the guide. Ask me anything, at any time."
GUIDE_STOPPED = "I've stopped the guide. /guide starts it again."
GUIDE_OPTED_OUT = "You've opted out of storage, so I can't keep your place. Here is the whole guide."
NO_TOUR = "You aren't in the middle of the guide here, but /guide starts it."
NOT_YOUR_STEP = "That isn't your current step, but /guide starts the guide or carries it on."
NOTHING_ON_GOAL = "I have nothing written on this, so please ask a moderator about it."
NEXT_BUTTON = "Next"
STOP_BUTTON = "Stop"
GOALS_USAGE = (
    "`/goals set Rules > Roles > Events` lists the guide's goals in order.\n"
    "`/goals fact 3 Movie night | day | Friday` gives a goal a triple or a sentence, to say in place of documents.\n"
    "`/goals clear 3` removes a goal's facts, and `/goals off` removes the guide."
)
NO_GOALS = "There's no guide here yet."
GOALS_PREVIEW = "This is what /guide tells a newcomer:"
GOALS_REMOVED = "I've removed the guide."
FACT_SAVED = "Step {number} now tells everyone who takes the guide: {fact}"
NO_SUCH_GOAL = "Give me the number of a step that /goals shows, as in `/goals fact 1 Be kind.`"
TOO_MANY_GOALS = "A guide can have up to {goals} goals, of up to {characters} characters each. Put `>` between them."
TOO_MANY_FACTS = "A goal can have up to {facts} facts, of up to {characters} characters each."

WHAT_IS_STORED = (
    "Where I'm switched on, I store messages, with their authors' names, for up to {days} days, encrypted, so that I "
    "can follow the conversation. My replies, your votes, your place in the guide and files shared with me go when "
    "the messages do. Moderators can see unanswered questions, without names. Saved quotes, and the documents and "
    "answers that moderators add, stay until they are removed. "
    "If I'm removed from a server or chat, I erase its data after {grace} days."
)
PRIVACY_CHOICES = (
    "`/privacy export` sends you your data. /forget erases it. "
    "`/privacy optout` erases it and stops me storing more, and I'll still answer you."
)
OPTED_OUT = (
    "You've opted out: I've erased your messages and will store no more. I'll still answer, but I won't remember "
    "what you said before. `/privacy optin` undoes this."
)
OPTED_IN = "I'll store your messages, so that I can follow your conversations."
AUTHOR_NOT_STORED = "I can't store that message, because its author has opted out or is blocked here."
EXPORT_IN_PRIVATE = "Everyone here would see your data, so send me `/privacy export` in a private chat."
OWN_DATA = "Here is what I have stored about you."
OWN_DATA_TOO_LARGE = "Your data is too large to send here, but /forget still erases it."

QUOTE_NEEDS_TOPIC = "There's no conversation to go on yet, so give me a topic, as in `/quote patience`."
QUOTE_NEEDS_TEXT = "That message has no text for me to go on."
NO_QUOTE_FITS = "I don't have a quote that really fits this, but you can try me with a topic."
NO_MORE_QUOTES = "I have no more quotes that fit this."
DISTRESS = "That sounds really hard, and I'm sorry. A saying wouldn't do it justice, but someone you trust might help."
NOT_YOURS = "Those buttons are someone else's, but /quote will give you your own."
OFFER_EXPIRED = "Those suggestions have expired, but /quote will give you new ones."
QUOTE_GONE = "That quote is no longer in my collection."
QUOTE_REFUSED = "I'm not allowed to post here, so I couldn't send that quote."
QUOTE_SENT = "Quote sent."
SEND_BUTTON = "Send {number}"
CARD_BUTTON = "Card {number}"
MORE_BUTTON = "More"
SENT_WITHOUT_CARD = "I couldn't set that quote on a card, so I sent it as text."

ADD_NEEDS_TEXT = (
    "Give me the quote, as in `/addquote Less is more — Robert Browning`. "
    "To save a message, reply to it with /addquote on Telegram, or choose Save as quote in its Apps menu on Discord."
)
SAVE_RESTRICTED = "Not everyone can read this channel, so I won't save its messages where the whole server sees them."
QUOTE_ADDED = "Added {id} to this community's quotes: "
QUOTE_DUPLICATE = "This community already has that quote."
NO_OWN_QUOTES = "This community has no quotes of its own yet, but /addquote adds one."
NO_QUOTE_MATCHES = "None of this community's own quotes has those words."
NO_SUCH_QUOTE = "Give me the id of one of this community's quotes, as in `/removequote q12`. /findquote shows the ids."
QUOTE_NOT_YOURS = "Only a moderator, or whoever added or said that quote, can remove it."
QUOTE_REMOVED = "I've removed that quote."
EXPORTED = "Here are this community's own quotes."
EXPORT_REFUSED = "I'm not allowed to send files here."
EXPORT_TOO_LARGE = "That's too many quotes to send here, so ask whoever runs me to run `quoth quotes export`."

INTRODUCTION = (
    "I'm Quoth. I answer from this community's documents, show my sources, and say so when I don't know. "
    "Mention me, reply to me or message me directly. Share a file or a link with me to ask about it."
)
HELP_MORE = "More:"
HELP_MODERATORS = "For moderators:"
COMMAND_DESCRIPTIONS = {
    "ask": "Ask a question",
    "quote": "Suggest a quote for this conversation, or for a topic",
    "addquote": "Add a quote to this community's collection, or save a message as one",
    "findquote": "Search this community's own quotes",
    "removequote": "Remove one of this community's quotes",
    "exportquotes": "Get this community's own quotes as a file",
    "sources": "Show the exact sentences behind my last cited answer",
    "learn": "Teach me a file, a link or messages, so that I can answer from them (moderators only)",
    "documents": "List or remove this community's documents (moderators only)",
    "settings": "Choose when, where and whom I answer (moderators only)",
    "gaps": "Show the questions that I couldn't answer (moderators only)",
    "guide": "Be shown around this community, step by step",
    "approve": "Save an answer for me to send word for word (moderators only)",
    "approved": "List or remove approved answers (moderators only)",
    "goals": "Lay out what /guide tells newcomers (moderators only)",
    "privacy": "See what I store, export it, or opt out",
    "reset": "Make me forget this conversation",
    "forget": "Erase all your messages from my memory",
    "help": "Show what I can do",
    "admit": "Admit me here with the operator's code",
}
ARGUMENT_DESCRIPTIONS = {
    "question": "What you want to know",
    "about": "A topic or a situation",
    "quote": "The quote — its author | its meaning",
    "words": "Words from the quote, its author or its meaning",
    "id": "The quote's id, such as q12",
    "what": "A link, or: pins, thread",
    "which": "Words from a name, or: remove NUMBER",
    "change": "mode NAME, persona TEXT, allow WHO, block WHO or unlist WHO",
    "step": "restart or stop",
    "answer": "QUESTION | ANSWER, or only the question that my last answer fits",
    "search": "Words from a question or an answer, or: remove NUMBER",
    "plan": "set GOAL > GOAL, fact NUMBER TEXT, clear NUMBER or off",
    "choice": "export, optout or optin",
    "code": "The code from whoever runs this bot",
}

TERMINAL_WELCOME = "Quoth is ready. Ask a question, or type /help. Ctrl-D leaves."
TERMINAL_CHOICE = "Type a number to choose: {choices}"
TERMINAL_NEEDS_FILE = "Name one file, as in `/learn notes.md`. For a folder, run `quoth learn FOLDER`."
TERMINAL_UNREADABLE = "I can't read {path}: {reason}."

_LABEL_CHARACTERS = 100
_LINK_CHARACTERS = 500
_QUESTION_CHARACTERS = 500
_LISTED_OUTCOMES = 10
_LISTED_QUOTES = 8
_LISTED_DOCUMENTS = 25
_LISTED_APPROVALS = 10
_LISTED_QUOTE_CHARACTERS = 200
_STATES = {
    "added": "Learned",
    "updated": "Updated",
    "unchanged": "I already knew",
    "removed": "Removed",
    "skipped": "Skipped",
}


def question(text: str) -> tuple[Span, ...]:
    return (Span(clip(text, _QUESTION_CHARACTERS), "bold"), Span("\n\n"))


def answer(reply: Reply) -> tuple[Span, ...]:
    spans = list(parse(reply.text.strip()))
    spans += [Span("\n\n"), Span(APPROVED_MARK, "italic")] if reply.approved else []
    sources = list(dict.fromkeys(map(_source, reply.citations)))
    heading = ("\n" if reply.approved else "\n\n") + ("Source: " if len(sources) == 1 else "Sources: ")
    for index, source in enumerate(sources):
        spans += [Span(" · " if index else heading), source]
    return tuple(spans)


def step(place: int, goals: Sequence[Goal], content: Reply) -> tuple[Span, ...]:
    return (Span(f"Step {place + 1} of {len(goals)}: {goals[place].name}", "bold"), Span("\n"), *answer(content))


def approved(approval: Approval) -> tuple[Span, ...]:
    lines = [APPROVED.format(number=approval.id)]
    if approval.shelf.audience:
        lines.append(LEARNED_HERE_ONLY)
    elif approval.shelf.space == OPERATOR_SPACE:
        lines.append(APPROVED_EVERYWHERE)
    return (Span(" ".join(lines) + "\n\n"), Span(approval.question, "bold"), Span("\n"), *parse(approval.reply))


def approvals(found: Sequence[Approval], paused: Sequence[Approval]) -> tuple[Span, ...]:
    """Those that are paused come first, so that a long list never hides them."""
    spans: list[Span] = []
    for each in [*paused, *(each for each in found if each not in paused)][:_LISTED_APPROVALS]:
        notes = (" (only here)" if each.shelf.audience else "") + (f" ({APPROVAL_PAUSED})" if each in paused else "")
        spans += [Span("\n"), Span(str(each.id), "code"), Span(f" {clip(each.question)} → {clip(each.reply)}{notes}")]
    hint = parse("\n`/approved WORDS` searches these, and `/approved remove NUMBER` removes one.")
    return (*spans[1:], Span(more(len(found) - _LISTED_APPROVALS)), *hint)


def excerpts(citations: Sequence[Citation], *, approved: bool) -> tuple[Span, ...]:
    if approved and not citations:
        return (Span(f"{APPROVED_SOURCES} It rests on no document."),)
    spans = [Span(f"{APPROVED_SOURCES} It rests on these words:" if approved else "That answer rests on these words:")]
    previous = None
    for citation in dict.fromkeys(citations):
        if (source := _source(citation)) != previous:
            spans += [Span("\n\n"), previous := source]
        words = highlight(parse(citation.excerpt), citation.answer)
        has_block = any(span.style == "block" for span in words)
        spans += [Span("\n"), *words] if has_block else [Span("\n“"), *words, Span("”")]
    return tuple(spans)


def quotation(quote: Quote) -> tuple[Span, ...]:
    credit = ", ".join(filter(None, [quote.author, quote.source]))
    return (Span(f"“{quote.text}” — {credit}" if credit else f"“{quote.text}”"),)


def suggestions(quotes: Sequence[Quote]) -> tuple[Span, ...]:
    spans: list[Span] = []
    for number, quote in enumerate(quotes, 1):
        spans += [Span(f"\n\n{number}. " if spans else f"{number}. "), *quotation(quote)]
        if quote.meaning:
            spans += [Span("\n"), Span(quote.meaning, "italic")]
    return tuple(spans)


def found_quotes(quotes: Sequence[Quote]) -> tuple[Span, ...]:
    spans: list[Span] = []
    for quote in quotes[:_LISTED_QUOTES]:
        line = clip(text_of(quotation(quote)), _LISTED_QUOTE_CHARACTERS)
        spans += [Span("\n"), Span(quote.id, "code"), Span(f" {line}")]
    return (*spans[1:], Span(more(len(quotes) - _LISTED_QUOTES)))


def documents(sources: Sequence[Source]) -> tuple[Span, ...]:
    spans: list[Span] = []
    for source in sources[:_LISTED_DOCUMENTS]:
        where = " (only here)" if source.origin.shelf.audience else ""
        spans += [Span("\n"), Span(str(source.id), "code"), Span(f" {clip(source.name)}{where}")]
    hint = parse("\n`/documents WORDS` searches these, and `/documents remove NUMBER` removes one.")
    return (*spans[1:], Span(more(len(sources) - _LISTED_DOCUMENTS)), *hint)


def settings(mode: str, persona: str | None, *, allowed: str, blocked: str) -> tuple[Span, ...]:
    lines = [f"Mode here: {mode} ({MODES[mode]})", f"Persona: {persona or 'none'}"]
    return (Span("\n".join([*lines, f"Allowed: {allowed or 'all'}", f"Blocked: {blocked or 'none'}"])),)


def shared(titles: Sequence[str], failures: Sequence[Outcome]) -> tuple[Span, ...]:
    lines = [SHARED.format(titles=", ".join(f"“{title}”" for title in titles))] if titles else []
    return (Span("\n".join([*lines, *map(_outcome, failures[:_LISTED_OUTCOMES])]) or NOTHING_LEARNED),)


def more(count: int) -> str:
    return f"\n…and {count:,} more." if count > 0 else ""


def learned(outcomes: Sequence[Outcome], *, restricted: bool) -> tuple[Span, ...]:
    """Failures come first, so that a long report never hides them."""
    ordered = sorted(outcomes, key=lambda outcome: outcome.state != "failed")
    lines = [_outcome(outcome) for outcome in ordered[:_LISTED_OUTCOMES]] or [NOTHING_LEARNED]
    lines[-1] += more(len(ordered) - _LISTED_OUTCOMES)
    if restricted and any(outcome.state != "failed" for outcome in outcomes):
        lines.append(LEARNED_HERE_ONLY)
    return (Span("\n".join(lines)),)


def _outcome(outcome: Outcome) -> str:
    name = clip(outcome.name)
    if outcome.state == "failed":
        return f"I couldn't learn {name}: {outcome.detail}"
    return f"{_STATES[outcome.state]} {name}" + (f" ({outcome.detail})." if outcome.detail else ".")


def _source(citation: Citation) -> Span:
    label = " › ".join(clip(part) for part in (citation.title or citation.document, citation.location) if part)
    link = citation.link or ""
    usable = link.startswith(("https://", "http://")) and len(link) <= _LINK_CHARACTERS
    return Span(label, link=link) if usable else Span(label, "italic")


def clip(text: str, limit: int = _LABEL_CHARACTERS) -> str:
    line = " ".join(text.split())
    return line if len(line) <= limit else line[: limit - 1] + "…"
