"""The window and the price that a model is given."""

import pytest

from gca.core.schema.messages import Usage
from gca.models import prices, providers
from tests.unit.models.support import connect_to

DEFAULT_MODELS = [f"{each.prefix}:{each.default_model}" for each in providers.PROVIDERS if each.default_model]


def test_the_table_gives_input_limits_and_tiered_prices(provider):
    provider.serves_model_info = False
    info = connect_to(provider, "openai", "gpt-6.2-sol").info
    assert info.window == 922_000
    assert info.cost(Usage(100_000, 1_000, cache_read=50_000)) == pytest.approx(0.1 + 0.005 + 0.01)
    assert info.cost(Usage(300_000)) == pytest.approx(1.2)
    assert not info.price_estimated


def test_a_hosted_model_behind_a_local_gateway_is_not_free(provider):
    assert connect_to(provider, "openai-chat", "anthropic/claude-opus-9").info.rates == prices.flagship("anthropic")
    assert connect_to(provider, "openai-chat", "gpt-oss-20b").info.rates == ()
    assert connect_to(provider, "openai-chat", "gemini-3.1-pro-preview").info.rates[0].output == 12


@pytest.mark.parametrize("default", DEFAULT_MODELS)
def test_a_default_model_has_its_own_price(provider, default):
    info = connect_to(provider, *default.split(":")).info
    assert (info.rates[0].input, info.rates[0].output, info.price_estimated) == (2, 10, False)


@pytest.mark.parametrize("vendor", ["anthropic", "openai"])
def test_a_model_newer_than_the_table_has_its_vendor_s_flagship_price(provider, vendor):
    provider.serves_model_info = False
    assert connect_to(provider, vendor, "next-year-s").info.rates == prices.flagship(vendor)
