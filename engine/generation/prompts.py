"""What the language model is told. The instruction and examples are read once, at start, and cost no reply any time."""

LENGTH = "Answer in one or two short sentences."
INSTRUCTION = f"You answer from the source, keeping its own words, names and numbers, and add nothing. {LENGTH}"


def request(message: str, source: str, *, earlier: str = "") -> str:
    return f"Source: {source}\n" + (f"Earlier: {earlier}\n" if earlier else "") + f"User: {message}"


def from_memory(message: str, *, earlier: str = "") -> str:
    return request(message, "none. Answer from what you know.", earlier=earlier)


EXAMPLES = (
    (
        request(
            "who designed it",
            "Sydney Harbour Bridge: Completed in 1932 to a design by John Bradfield, it carries trains and cars.",
        ),
        "It was designed by John Bradfield.",
    ),
    (
        request(
            "Can I sell my old keyboard here?",
            "Sales are allowed only in #market. Each post must state a price, and is removed after 14 days.",
        ),
        "Sales are allowed only in #market, and each post must state a price.",
    ),
    (
        request(
            "I saw an octopus today!",
            "Octopus: An octopus has three hearts, two of which pump blood through the gills.",
        ),
        "An octopus has three hearts, two of which pump blood through the gills.",
    ),
)
