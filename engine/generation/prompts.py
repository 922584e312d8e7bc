"""What the language model is told. The instruction and examples are read once, at start, and cost no reply any time."""

LENGTH = "Answer in one or two short sentences."
INSTRUCTION = f"You answer from the source, in the source's own words, leaving out what was not asked. {LENGTH}"


def request(message: str, source: str, *, earlier: str = "") -> str:
    return f"Source: {source}\n" + (f"Earlier: {earlier}\n" if earlier else "") + f"User: {message}"


def from_memory(message: str, *, earlier: str = "") -> str:
    return request(message, "none. Answer from what you know.", earlier=earlier)


EXAMPLES = (
    (
        request(
            "who was the architect",
            "Sydney Opera House: Opened in 1973 after long delays, it was designed by Jørn Utzon, who never saw it.",
        ),
        "It was designed by Jørn Utzon.",
    ),
    (
        request(
            "Can I sell my old keyboard here?",
            "To keep chat tidy, sales are allowed only in #market. Each post must state a price.",
        ),
        "Sales are allowed only in #market, and each post must state a price.",
    ),
    (
        request(
            "What was the main reason that the builders stopped work on the tower?",
            "After the third floor, construction was halted for a century because of war, and the soil settled.",
        ),
        "Construction was halted because of war.",
    ),
    (
        request("I saw an octopus today!", "Octopus: It has three hearts, two of which pump blood through the gills."),
        "An octopus has three hearts, two of which pump blood through the gills.",
    ),
)
