"""What servers say about their models."""

import json

import pytest

from gca.core.schema.settings import Settings
from gca.models import providers
from gca.models.connect import connect
from tests.unit.models.support import LLAMA, connect_to


def test_llama_is_free_and_its_window_is_the_slot_s(provider, protocol):
    provider.serves_model_info = False
    provider.pages["/v1/models"] = listing = json.loads((LLAMA / "v1_models.json").read_text())
    info = connect_to(provider, protocol, "any-name").info
    assert (info.window, info.rates) == (2048, ())

    del listing["data"][0]["meta"]["n_ctx"]
    provider.pages["/props"] = json.loads((LLAMA / "props.json").read_text())
    assert connect_to(provider, protocol).info.window == 2048


@pytest.mark.parametrize(("window_source", "window"), [(providers.ModelsApi(), 200_000), (None, None)])
def test_an_official_server_is_asked_as_its_provider_declares(provider, monkeypatch, window_source, window):
    acme = providers.Provider(
        prefix="acme", help="", adapter=providers.CHAT_ADAPTER, url=f"{provider.root}/v1", window_source=window_source
    )
    monkeypatch.setattr(providers, "PROVIDERS", [acme])
    provider.pages["/v1/models/fake"] = {"max_input_tokens": 1}
    assert connect(Settings(model="acme:fake")).info.window == window
