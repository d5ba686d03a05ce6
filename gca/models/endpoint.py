"""Where a model is served, and which key may be sent there."""

import ipaddress
import os
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from gca.errors import BadInput

CHOICES = """\
  --model anthropic:NAME    with ANTHROPIC_API_KEY set
  --model openai:NAME       with OPENAI_API_KEY set
  --model openai-chat:NAME  with --base-url, for any compatible server
  --model ollama:NAME       for a local Ollama
  --model script:FILE       to play replies from a file (`gca demo` shows one)"""
DEFAULT_MODELS = {"ANTHROPIC_API_KEY": "anthropic:claude-sonnet-5-6", "OPENAI_API_KEY": "openai:gpt-6.2-sol"}
NO_KEY = "no-key"  # given nothing, the SDKs would send the key in the environment to any URL


@dataclass(frozen=True)
class Provider:
    url: str
    url_variable: str
    key_variable: str = ""


PROVIDERS = {
    "anthropic": Provider("https://api.anthropic.com", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"),
    "openai": Provider("https://api.openai.com/v1", "OPENAI_BASE_URL", "OPENAI_API_KEY"),
    "openai-chat": Provider("https://api.openai.com/v1", "OPENAI_BASE_URL", "OPENAI_API_KEY"),
    "ollama": Provider("http://127.0.0.1:11434/v1", "OLLAMA_HOST"),
}


@dataclass(frozen=True)
class Endpoint:
    provider: str
    name: str
    url: str
    key: str = field(default=NO_KEY, repr=False)
    key_variable: str = ""
    """Where the key came from."""

    @property
    def model(self) -> str:
        return f"{self.provider}:{self.name}"

    @property
    def official(self) -> bool:
        return self.provider != "ollama" and origin(self.url) == origin(PROVIDERS[self.provider].url)

    @property
    def local(self) -> bool:
        """On this machine or a private network, where tokens cost nothing."""
        host = urlsplit(self.url).hostname or ""
        try:
            return ipaddress.ip_address(host).is_private
        except ValueError:
            return "." not in host or host.endswith((".local", ".localhost"))

    def withheld_headers(self) -> list[str]:
        """The SDKs add these from the environment. They belong with the provider's key, and go only where it does."""
        if self.official or (self.key_variable and self.key_variable == PROVIDERS[self.provider].key_variable):
            return []
        custom = os.environ.get(
            "ANTHROPIC_CUSTOM_HEADERS" if self.provider == "anthropic" else "OPENAI_CUSTOM_HEADERS", ""
        )
        names = [line.partition(":")[0].strip() for line in custom.splitlines() if ":" in line]
        return [*names, "OpenAI-Organization", "OpenAI-Project"]

    @property
    def key_advice(self) -> str:
        if self.key_variable:
            return f"Check the key in {self.key_variable}."
        return "No key was sent to this URL. Name the variable that holds one with --api-key-env."


def default_model() -> str:
    for variable, model in DEFAULT_MODELS.items():
        if os.environ.get(variable, "").strip():
            return model
    raise BadInput(f"No model is set, and there is no API key in the environment. Choose one:\n{CHOICES}")


def split_model(model: str) -> tuple[str, str]:
    provider, _, name = model.partition(":")
    if provider not in (*PROVIDERS, "script") or not name.strip():
        raise BadInput(f"The model {model!r} is not of the form PROVIDER:NAME. Choose one:\n{CHOICES}")
    return provider, name


def locate(model: str, base_url: str | None, key_variable: str | None) -> Endpoint:
    kind, name = split_model(model)
    provider = PROVIDERS[kind]
    from_environment = os.environ.get(provider.url_variable, "").strip()
    if kind == "ollama" and from_environment:
        from_environment = _ollama_url(from_environment)
    url = (base_url or from_environment or provider.url).rstrip("/")
    site = origin(url)
    if kind == "ollama" and not url.endswith("/v1"):
        url += "/v1"

    # A provider's key goes to its own API, to the URL that the SDK's variable pairs it with, and, under the
    # provider's own prefix, to a proxy on this machine. Anywhere else takes --api-key-env.
    official = kind != "ollama" and site == origin(provider.url)
    paired = url == from_environment.rstrip("/")
    proxy = kind in ("anthropic", "openai") and site[1] in ("localhost", "127.0.0.1", "::1")
    variable = key_variable or (provider.key_variable if official or paired or proxy else "")
    key = os.environ.get(variable, "").strip() if variable else ""
    if not key and (key_variable or official):
        raise BadInput(f"{model} needs a key, and {variable} is not set. Export it, or choose another --model.")
    if not (key.isascii() and key.isprintable()):
        raise BadInput(f"{variable} holds characters that no key has. Copy the key again.")
    return Endpoint(kind, name, url, key, variable) if key else Endpoint(kind, name, url)


def origin(url: str) -> tuple[str, str, int | None]:
    try:
        parts = urlsplit(url)
        if parts.username or parts.password:
            raise BadInput("The base URL holds a password, which would be stored. Use --api-key-env instead.")
        if parts.scheme in ("http", "https") and parts.hostname and url.isprintable() and " " not in url:
            parts.hostname.encode("idna")
            return parts.scheme, parts.hostname, parts.port
    except ValueError:
        pass
    raise BadInput(f"The base URL {url!r} is not a URL. Give one such as http://127.0.0.1:8080/v1.")


def _ollama_url(host: str) -> str:
    """OLLAMA_HOST may leave out the scheme and the port."""
    if "://" in host:
        return host
    return f"http://{host}" if ":" in host else f"http://{host}:11434"
