"""Which server gets which key."""

import pytest

from gca.models.endpoint import NO_KEY, resolve_endpoint


@pytest.mark.parametrize(
    ("name", "url", "key"),
    [
        ("anthropic:m", None, "ant"),
        ("openai:m", None, "oai"),
        ("openai-chat:m", None, "oai"),
        ("anthropic:m", "http://127.0.0.1:1", "ant"),
        ("anthropic:m", "https://third-party.example", NO_KEY),
        ("anthropic:m", "https://api.openai.com", NO_KEY),
        ("openai:m", "https://api.openai.com.example/v1", NO_KEY),
        ("openai:m", "http://api.openai.com/v1", NO_KEY),
        ("openai-chat:m", "http://127.0.0.1:1/v1", NO_KEY),
        ("ollama:m", None, NO_KEY),
    ],
)
def test_where_a_key_may_go(monkeypatch, name, url, key):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "ant")
    monkeypatch.setenv("OPENAI_API_KEY", "oai")
    assert resolve_endpoint(name, url, None).key == key
