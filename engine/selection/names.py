"""The values of QUOTH_SELECTOR. Nothing heavy may be imported here."""

CROSS_ENCODER_NAME = "cross-encoder"

_MATCHES = ("dot", "bilinear", "cosine", "multi-head", "dimension-wise")

HEADS = (
    *(f"{kind}-{match}" for kind in ("average", "gru", "shallow") for match in _MATCHES),
    "smn",
    "dam",
    "kehnn",
    "glks",
)
SELECTORS = (CROSS_ENCODER_NAME, *HEADS)

FOR_QUESTIONS = CROSS_ENCODER_NAME
FOR_REMARKS = "average-dot"
"""The defaults."""
