"""The size of one context: what the provider last reported, plus a calibrated estimate of the rest."""

import math
from dataclasses import dataclass

from gca.core.messages import Usage

FRAMING = 12  # tokens that a chat template adds around a message
MARGIN = 1.1  # an estimate that errs low would let a request pass the threshold
MIN_SAMPLE = 200  # below this, framing says more than the text does
MAX_DENSITY = 4.0


@dataclass
class Meter:
    density: float = 1.0
    """The provider's tokens per estimated token."""
    measured: int = 0
    appended: int = 0
    """Estimated tokens since the last believable report."""
    total: int = 0
    """Estimated tokens in the whole context."""
    last_input: int = 0
    truncated: bool = False
    """The prompt stopped growing, so the server is silently dropping part of it."""

    @property
    def size(self) -> int:
        return self.measured + self.scale(self.appended)

    def scale(self, estimated: int) -> int:
        return math.ceil(estimated * self.density * MARGIN)

    def unscale(self, tokens: float) -> int:
        return int(tokens / (self.density * MARGIN))

    def append(self, estimated: int) -> None:
        self.appended += estimated + FRAMING
        self.total += estimated + FRAMING

    def report(self, usage: Usage | None, reply: int, *, may_shrink: bool = False) -> None:
        """Take in a reply of `reply` estimated tokens. `may_shrink` excuses a template that drops old reasoning."""
        if usage is None or usage.input < self.total / 4:
            self.append(reply)
            return
        if usage.input <= self.last_input and not may_shrink:
            # A server that counts only uncached tokens also fails to grow, but reports about one turn's worth.
            self.truncated = self.appended >= MIN_SAMPLE and usage.input > 2 * (self.scale(self.appended) + reply)
            self.append(reply)
            return
        if self.appended >= MIN_SAMPLE:
            sample = min(max((usage.input - self.measured) / self.appended, 1.0), MAX_DENSITY)
            # Up at once and down slowly: only an underestimate is dangerous.
            self.density = round(max(sample, 0.9 * self.density + 0.1 * sample), 3)
        self.last_input = usage.input
        self.measured, self.appended = usage.input + (usage.output or self.scale(reply)), 0
        self.total += reply
