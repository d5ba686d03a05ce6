"""Prices and windows from the genai-prices table, which ships with that package."""

from typing import Any, NamedTuple

from gca.core.schema.setup import Rates

FLAGSHIPS = {"anthropic": "claude-fable-5-2", "openai": "gpt-6.3-astra"}
# OpenAI's large windows are listed with the output included, and the input limit is that much less.
OPENAI_OUTPUT = 128_000
# Newer than the table. Their list prices are those of these predecessors.
PRICED_LIKE = {"claude-sonnet-5-6": "claude-sonnet-5-5", "claude-opus-5-6": "claude-opus-5-5"}


class Listing(NamedTuple):
    rates: tuple[Rates, ...]
    window: int | None


def look_up(name: str, provider: str | None = None, url: str | None = None) -> Listing | None:
    import genai_prices

    try:
        found = genai_prices.calc_price(  # type: ignore[call-overload]
            genai_prices.Usage(input_tokens=1), name, provider_id=provider, provider_api_url=url
        )
    except LookupError:
        return look_up(PRICED_LIKE[name], provider, url) if name in PRICED_LIKE else None
    window = found.model.context_window
    if window and found.provider.id == "openai" and window >= 400_000:
        window -= OPENAI_OUTPUT
    return Listing(_tiers(vars(found.model_price)), window)


def flagship(provider: str) -> tuple[Rates, ...]:
    listing = look_up(FLAGSHIPS[provider], provider)
    assert listing, "the pinned table lists the flagships"
    return listing.rates


def given(price: tuple[float, ...], provider: str) -> tuple[Rates, ...]:
    """Rates from --price. With no price for cached input, no discount is assumed."""
    fresh, output, cached = (*price, price[0])[:3]
    short, long = (1.25, 2) if provider in FLAGSHIPS else (1, 1)
    return (Rates(fresh, output, cached, fresh * short, fresh * long),)


def _tiers(prices: dict[str, Any]) -> tuple[Rates, ...]:
    def rate(key: str, start: int, default: float = 0) -> float:
        price = prices.get(key)
        if hasattr(price, "tiers"):
            price = next((tier.price for tier in reversed(price.tiers) if tier.start <= start), price.base)  # type: ignore[union-attr]
        return default if price is None else float(price)

    def rates(start: int) -> Rates:
        fresh = rate("input_mtok", start)
        read, write = rate("cache_read_mtok", start, fresh), rate("cache_write_mtok", start, fresh)
        return Rates(fresh, rate("output_mtok", start), read, write, rate("cache_write_1h_mtok", start, write), start)

    starts = {tier.start for price in prices.values() for tier in getattr(price, "tiers", ())}
    return tuple(rates(start) for start in sorted({0, *starts}))
