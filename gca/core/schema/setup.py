"""Everything fixed for the length of one run: settings, models, tools and prompt templates."""

from typing import Literal

import msgspec

from gca.core.schema.messages import ToolSpec, Usage, Value

MIN_LIFESPAN = 8_000
MIN_LIFESPAN_ALL_TOOLS = 12_000  # a smaller lifespan gets only the standing tools
DEFAULT_LIFESPAN = 128_000
DEFAULT_GENERATIONS = 50


class Settings(msgspec.Struct, frozen=True):
    """`System/gca.toml` and the flags over it. Durations are in seconds; docs/settings.md explains each."""

    model: str | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    price: tuple[float, ...] | None = None
    effort: str | None = None
    max_output: int | None = None
    shadow_model: str | None = None
    shadow_base_url: str | None = None
    shadow_api_key_env: str | None = None
    delegate_model: str | None = None
    delegate_base_url: str | None = None
    delegate_api_key_env: str | None = None
    mode: Literal["relay", "clean-slate", "orchestrator"] = "relay"
    commit: bool = False
    workspace: str | None = None
    store: str | None = None
    prompts: str | None = None
    mcp: str | None = None
    mcp_timeout: float = 120
    notify: str | None = None
    lifespan: int | None = None
    shadow: bool = True
    shadow_at: float = 0.5
    soft_at: float = 0.6
    handoff_at: float = 0.85
    shadow_timeout: float = 60
    verify_timeout: float = 30 * 60
    stall_timeout: float = 10 * 60
    retry_for: float = 6 * 3600
    max_cost: float | None = 25
    max_time: float | None = None
    max_generations: int | None = None
    sandbox: Literal["auto", "required", "off"] = "auto"
    network: bool = True
    writable: tuple[str, ...] = ()
    hidden: tuple[str, ...] = ()
    output_quota: int = 1_000_000_000

    def lifespan_for(self, model: "ModelInfo") -> int:
        return self.lifespan or min(DEFAULT_LIFESPAN, model.window or DEFAULT_LIFESPAN)


class Rates(Value):
    """Dollars per million tokens, for prompts longer than `above`."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    cache_write_long: float
    above: int = 0

    def cost(self, usage: Usage) -> float:
        fresh = max(0, usage.input - usage.cache_read - usage.cache_write)
        return (
            fresh * self.input
            + usage.output * self.output
            + usage.cache_read * self.cache_read
            + (usage.cache_write - usage.cache_write_long) * self.cache_write
            + usage.cache_write_long * self.cache_write_long
        ) / 1e6


class ModelInfo(Value):
    """What is known of a model. `window` is the most input it takes, and no `rates` means that it is free."""

    name: str
    window: int | None = None
    max_output: int = 8_192
    rates: tuple[Rates, ...] = ()
    price_estimated: bool = False

    def cost(self, usage: Usage) -> float:
        tiers = [rates for rates in self.rates if usage.input > rates.above or not rates.above]
        return tiers[-1].cost(usage) if tiers else 0.0


class Setup(Value):
    version: str
    settings: Settings
    primary: ModelInfo
    shadow: ModelInfo
    tools: tuple[ToolSpec, ...]
    templates: dict[str, str]
    workspace: str
    vault: str
    sandbox: str = "off"
    delegate: ModelInfo | None = None
    own_model: bool = False
    """The Primary's model came from a Python caller, so the settings do not name it."""

    @property
    def lifespan(self) -> int:
        return self.settings.lifespan_for(self.primary)

    @property
    def max_generations(self) -> int | None:
        """A mission that neither money nor time can end still needs an end."""
        settings = self.settings
        priced = any(rates.input or rates.output for rates in self.primary.rates)
        bounded = settings.max_time or (settings.max_cost and priced)
        return settings.max_generations or (None if bounded else DEFAULT_GENERATIONS)
