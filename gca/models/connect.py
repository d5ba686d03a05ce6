"""From a model's name in the settings to a working `Model`."""

from pathlib import Path

from msgspec.structs import replace

from gca.core.schema.setup import ModelInfo, Settings
from gca.errors import BadInput
from gca.models import Model
from gca.models.endpoint import locate, origin, split_model
from gca.models.script import ScriptModel

EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")


def check_spelling(settings: Settings) -> None:
    """What can be refused with no key and no server."""
    for url in filter(None, (settings.base_url, settings.shadow_base_url, settings.delegate_base_url)):
        origin(url)
    for model in filter(None, (settings.shadow_model, settings.delegate_model)):
        split_model(model)
    efforts = EFFORTS[2:] if settings.model and split_model(settings.model)[0] == "anthropic" else EFFORTS
    if settings.effort and settings.effort not in efforts:
        raise BadInput(f"There is no effort {settings.effort!r}. Choose from: {', '.join(efforts)}.")


def connect(settings: Settings, known: ModelInfo | None = None) -> Model:
    """The model that `settings.model` names. `known` stands in for the look-up if a proven server is down."""
    assert settings.model
    check_spelling(settings)
    provider, name = split_model(settings.model)
    if provider == "script":
        return ScriptModel.load(Path(name), settings.price)
    endpoint = locate(settings.model, settings.base_url, settings.api_key_env)

    from gca.models.anthropic import AnthropicAdapter
    from gca.models.discover import Unreachable, discover
    from gca.models.openai_chat import ChatAdapter
    from gca.models.openai_responses import ResponsesAdapter

    kind = {"anthropic": AnthropicAdapter, "openai": ResponsesAdapter}.get(provider, ChatAdapter)
    adapter = kind(endpoint, settings.effort, settings.stall_timeout)
    try:
        adapter.info = discover(adapter, settings.price, settings.max_output)
    except Unreachable:
        if known is None:
            raise
        adapter.info = known
    if known and not adapter.info.window:
        adapter.info = replace(adapter.info, window=known.window)
    return adapter


def own_settings(settings: Settings, seat: str) -> Settings | None:
    """For the `shadow` or `delegate`, if it has a model of its own. It shares a server only within one provider."""
    model, base_url, key = (getattr(settings, f"{seat}_{name}") for name in ("model", "base_url", "api_key_env"))
    if not model or (seat == "shadow" and not settings.shadow):
        return None
    shared = not base_url and (settings.model or "").startswith(f"{model.split(':')[0]}:")
    return Settings(
        model=model,
        base_url=settings.base_url if shared else base_url,
        api_key_env=key or (settings.api_key_env if shared else None),
        price=settings.price if model == settings.model else None,
        stall_timeout=settings.stall_timeout,
    )
