"""Whether the bot can answer now."""

from dataclasses import dataclass


@dataclass
class Health:
    platforms: dict[str, bool]
    """Whether each platform whose token is set is connected."""
    models_ready: bool = False

    @property
    def ok(self) -> bool:
        return self.models_ready and all(self.platforms.values())

    def note(self, platform: str, connected: bool) -> None:
        self.platforms[platform] = connected
