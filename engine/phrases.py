"""What the bot says when it cites nothing. None of it states a fact about the world."""

from collections.abc import Sequence

from engine.dialogue import MAX_MESSAGE_CHARACTERS, Turn

EMPTY = "That message is empty. What would you like to know?"
TOO_LONG = f"That message is too long for me. Please keep it under {MAX_MESSAGE_CHARACTERS:,} characters."
BUSY = "I have too many questions waiting. Please ask again in a minute."
UNSOURCED = "Not from my sources, so please check it: "
NO_DOCUMENTS = (
    "I don't have any documents to answer from yet. A moderator can add one with /learn, "
    "and whoever runs me can add files or folders with `quoth learn PATH`."
)
UNKNOWN = (
    "I don't know: that is not in my sources.",
    "I don't know. I can't find that in my sources.",
)
UNSURE = "I don't know for sure. The closest that my sources come is"
NOTHING_MORE = ("That is all my sources say on this. Is there anything else that I can look up?",)

SMALL_TALK = {
    "greeting": ("Hello! What would you like to know?", "Hi! What can I look up for you?"),
    "thanks": ("You're welcome!", "Glad to help.", "Any time."),
    "farewell": ("Bye for now!", "See you!"),
    "wellbeing": (
        "All is well here, thanks for asking. How can I help?",
        "Ready to help, thanks! What's on your mind?",
    ),
    "acknowledgement": (
        "Ask away if there's anything else.",
        "I'm here if you'd like to know more.",
        "Anything else that I can look up?",
    ),
    "complaint": (
        "Sorry about that. /sources shows what I relied on, and other wording may find a better answer.",
        "Sorry, I may have misread. Could you put it another way?",
    ),
    "personal": (
        "I'm a bot, so I have no life or opinions of my own. What about you?",
        "As a bot I can't really say, but I'd like to hear what you think.",
    ),
    "identity": (
        "I'm Quoth, a bot. I answer from this community's documents and show where each answer comes from, "
        "and /quote finds a saying for the moment. /help lists the rest.",
    ),
    "remark": (
        "I see. Is there anything about that you'd like me to look up?",
        "Thanks for telling me. I have nothing to add from my sources, but do go on.",
        "Fair enough. Tell me more, or ask me anything.",
    ),
    "more": ("Gladly. What would you like to hear about?",),
}

_KINDS = ("greeting", "thanks", "farewell", "unknown")
_TRANSLATED = {
    "Spanish": ("¡Hola! ¿Qué quieres saber?", "¡De nada!", "¡Hasta luego!", "No lo sé: no está en mis fuentes."),
    "German": ("Hallo! Was möchtest du wissen?", "Gern geschehen!", "Bis bald!", "Das steht nicht in meinen Quellen."),
    "French": ("Bonjour ! Que voulez-vous savoir ?", "De rien !", "À bientôt !", "Ce n'est pas dans mes sources."),
    "Portuguese": ("Olá! O que quer saber?", "De nada!", "Até logo!", "Não sei: isso não está nas minhas fontes."),
    "Italian": ("Ciao! Che cosa vuoi sapere?", "Prego!", "A presto!", "Non lo so: non è nelle mie fonti."),
    "Dutch": ("Hallo! Wat wil je weten?", "Graag gedaan!", "Tot ziens!", "Dat staat niet in mijn bronnen."),
    "Polish": ("Cześć! Co chcesz wiedzieć?", "Nie ma za co!", "Do zobaczenia!", "Nie ma tego w moich źródłach."),
    "Indonesian": ("Halo! Mau tahu apa?", "Sama-sama!", "Sampai jumpa!", "Itu tidak ada di sumber saya."),
    "Russian": ("Привет! Что вы хотите узнать?", "Пожалуйста!", "До встречи!", "Не знаю: этого нет в моих источниках."),
    "Ukrainian": ("Привіт! Що ви хочете дізнатися?", "Будь ласка!", "До зустрічі!", "Цього немає в моїх джерелах."),
    "Chinese": ("你好！你想了解什么？", "不客气！", "再见！", "我不知道：我的资料里没有这个内容。"),
    "Japanese": (
        "こんにちは！何をお調べしましょうか？",
        "どういたしまして！",
        "またどうぞ！",
        "資料には見つかりませんでした。",
    ),
    "Korean": ("안녕하세요! 무엇이 궁금하세요?", "천만에요!", "또 만나요!", "제 자료에는 그 내용이 없습니다."),
    "Arabic": ("مرحبًا! ماذا تريد أن تعرف؟", "عفوًا!", "إلى اللقاء!", "لا أعرف: هذا ليس في مصادري."),
    "Hindi": ("नमस्ते! आप क्या जानना चाहते हैं?", "कोई बात नहीं!", "फिर मिलेंगे!", "यह मेरे स्रोतों में नहीं है।"),
}


def translated(kind: str, language: str) -> str | None:
    return dict(zip(_KINDS, _TRANSLATED.get(language, ()), strict=False)).get(kind)


def vary(choices: Sequence[str], turns: Sequence[Turn]) -> str:
    """The wording that has gone unused for longest."""
    last_use = {turn.text: place for place, turn in enumerate(turns) if turn.speaker == "bot"}
    return min(choices, key=lambda choice: last_use.get(choice, -1))


def closest(place: str, words: str) -> str:
    return f"{UNSURE} this, in “{place}”: “{words}”" if words else f"{UNSURE} “{place}”."


def is_stock(text: str) -> bool:
    return text.startswith((*UNKNOWN, UNSURE)) or any(
        text in choices for choices in (NOTHING_MORE, (NO_DOCUMENTS,), *SMALL_TALK.values(), *_TRANSLATED.values())
    )
