"""The size of one context: what the provider last reported, plus a calibrated estimate of the rest."""

import math
from dataclasses import dataclass

from gca.core.schema.messages import Usage

FRAMING = 12  # tokens that a chat template adds around a message
MARGIN = 1.1  # an estimate that errs low would let a request pass the threshold
MIN_SAMPLE = 200  # below this, framing says more than the text does
MAX_DENSITY = 4.0  # more than this is not the tokenizer's doing


@dataclass
class Meter:
    density: float = 1.0
    """The provider's tokens per estimated token."""
    measured: int = 0
    appended: int = 0
    """Estimated tokens since the last believable report."""
    latest: int = 0
    """Estimated tokens since the last report of any kind."""
    total: int = 0
    """Estimated tokens in the whole context."""
    last_input: int = 0
    stalls: int = 0

    @property
    def truncated(self) -> bool:
        """The prompt has stopped growing, so the server is silently dropping part of it."""
        return self.stalls >= 2

    @property
    def size(self) -> int:
        return self.measured + self.scale(self.appended)

    def scale(self, estimated: int) -> int:
        return math.ceil(estimated * self.density * MARGIN)

    def unscale(self, tokens: float) -> int:
        return int(tokens / (self.density * MARGIN))

    def append(self, estimated: int) -> None:
        self.appended += estimated + FRAMING
        self.latest += estimated + FRAMING
        self.total += estimated + FRAMING

    def report(self, usage: Usage | None, reply: int, *, may_shrink: bool = False) -> None:
        """Take in a reply of `reply` estimated tokens. `may_shrink` excuses a template that drops old reasoning."""
        turn, self.latest = self.latest, 0
        if usage is None or usage.input < self.total / 4:
            self.append(reply)
            return
        if usage.input <= self.last_input and not may_shrink:
            # A server that counts only uncached tokens also fails to grow, but reports about one turn's worth.
            self.stalls += self.appended >= MIN_SAMPLE and usage.input > max(self.last_input / 2, 2 * self.scale(turn))
            self.append(reply)
            return
        sample = max((usage.input - self.measured) / max(self.appended, 1), 1.0)
        if self.appended >= MIN_SAMPLE and sample <= MAX_DENSITY:
            # Up at once and down slowly: only an underestimate is dangerous.
            self.density = round(max(sample, 0.9 * self.density + 0.1 * sample), 3)
        # A truncated prompt wobbles around the window, so only clear growth shows that it was not one.
        if usage.input - self.last_input > self.appended / 2:
            self.stalls = 0
        self.last_input = usage.input
        self.measured, self.appended = usage.input + (usage.output or self.scale(reply)), 0
        self.total += reply
