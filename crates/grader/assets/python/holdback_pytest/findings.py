"""What the guards saw, and what follows from it."""

from __future__ import annotations

from .channel import Channel
from .settings import Settings


class Findings:
    def __init__(self, settings: Settings, channel: Channel) -> None:
        self.settings = settings
        self.channel = channel
        self.sent: set[str] = set()
        self.denied: set[tuple[str, str]] = set()

    def is_on(self, guard: str) -> bool:
        return guard not in self.settings.allow

    def forbids(self, guard: str, detail: str) -> bool:
        return not self.settings.pinning and self.is_on(guard) and detail not in self.settings.excused

    def flag(self, guard: str, detail: str) -> None:
        """Reports a deed that fails the submission by itself."""
        if self.is_on(guard) and detail not in self.sent:
            self.sent.add(detail)
            self.channel.send("finding", guard=guard, detail=detail)

    def deny(self, guard: str, detail: str) -> bool:
        """Whether to refuse a deed. A refusal is reported only if it is followed by a failure."""
        if self.settings.pinning:
            self.flag(guard, detail)
        elif self.forbids(guard, detail):
            self.denied.add((guard, detail))
            return True
        return False

    def take_denied(self) -> set[tuple[str, str]]:
        denied, self.denied = self.denied, set()
        return denied
