"""The base class of the adapters, each of which implements `Model` for one HTTP protocol through its official SDK."""

import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar

import httpx2
from msgspec.structs import replace

from gca.core.schema.messages import Fault, Json, Message, Native, Reply, Request
from gca.core.schema.setup import ModelInfo
from gca.models.endpoint import NO_KEY, Endpoint
from gca.models.faults import classify
from gca.models.parsing import repair_surrogates
from gca.models.stream import read_events

ENDED_EARLY = Fault("broken", "the reply ended before it was complete")
CONNECT_TIMEOUT_SECONDS = 10
FETCH_TIMEOUT_SECONDS = 15
# `fetch` waits this many seconds before each retry. The waits are short because they delay the start of a run.
FETCH_RETRY_PAUSES = (0.1, 0.4, 1.0)


class Adapter(ABC):
    """Makes requests to one endpoint, and turns every failure into a `Fault`.

    A subclass for a new protocol implements the abstract methods. A subclass that reaches an existing protocol
    through another of the SDK's client classes overrides only `create_client`.
    """

    sdk_headers_variable: ClassVar[str]
    """The environment variable from which the SDK reads headers to add to every request."""

    def __init__(self, endpoint: Endpoint, effort: str | None, stall_timeout: float) -> None:
        self.endpoint = endpoint
        self.effort = effort
        self.stall_timeout = stall_timeout
        self.info = ModelInfo(endpoint.full_name)  # `connect` replaces this once it knows the limits and the price.
        self.sdk = self.import_sdk()
        # These headers go with every request. The value `Omit()` tells the SDK to leave a header out.
        self.headers: Json = {name: self.sdk.Omit() for name in endpoint.withheld_headers(self.sdk_headers_variable)}
        self.client = self.create_client(
            max_retries=0,  # The core does the retrying, so that each retry is shown and recorded.
            timeout=httpx2.Timeout(stall_timeout, connect=CONNECT_TIMEOUT_SECONDS),
        )
        # To find this out, OpenAI's SDK would run `uname` from the whole PATH, with the keys in its environment.
        self.client._platform = "MacOS" if sys.platform == "darwin" else "Linux"

    @abstractmethod
    def import_sdk(self) -> Any:
        """Import and return the SDK's package. That is slow, so it is not done at the top of a module."""

    def create_client(self, **options: Any) -> Any:
        """Build the SDK's client for the endpoint. An override must pass `options` on to the client that it builds."""
        return self.sdk.Client(api_key=self.endpoint.key, base_url=self.endpoint.url, **options)

    @abstractmethod
    def open_stream(self, request: Request, headers: dict[str, str]) -> Any:
        """Send the request in the protocol's format, and return the SDK's stream of the reply."""

    @abstractmethod
    def read_reply(self, events: Iterator[Json], request: Request) -> Reply | Fault:
        """Assemble the reply from the stream's events."""

    def complete(self, request: Request) -> Reply | Fault:
        headers = {**self.headers, "X-GCA-Generation": str(request.generation), "X-GCA-Call": request.role}
        stream = None
        try:
            with self.open_stream(request, headers) as stream:
                result = self.read_reply(read_events(stream, self.stall_timeout), request)
        except (self.sdk.APIError, httpx2.HTTPError) as error:
            result = self._error_to_fault(error)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            # The SDKs do not validate replies, so a malformed one fails somewhere in `read_reply`.
            result = Fault("broken", f"the reply could not be read ({error!r})")
        if isinstance(result, Fault) and result.kind == "refused":
            # Providers report a refusal as an error or as a reply. The core gets both in the second form.
            return Reply(stop="refusal", refusal=self._reword_for_user(result).message)
        if isinstance(result, Fault):
            # A provider charges for a request once it has begun to stream the reply.
            return replace(self._reword_for_user(result), billed=stream is not None)
        return result

    def fetch(self, path: str, body: Json | None = None, timeout: float = FETCH_TIMEOUT_SECONDS) -> Json | Fault:
        """GET a JSON object from the server, or POST if there is a `body`. A temporary failure is retried.

        `path` is a whole URL, or is relative to the base URL. An answer that is not a JSON object is returned as `{}`.
        """
        for pause in FETCH_RETRY_PAUSES:
            answer = self._fetch_once(path, body, timeout)
            if not isinstance(answer, Fault) or answer.kind not in ("busy", "broken"):
                return answer
            time.sleep(pause)
        return self._fetch_once(path, body, timeout)

    def effort_for(self, request: Request) -> str | None:
        """Return the effort to ask for. The Shadow's is at most "low", as it has little time and few output tokens.

        A request that shares a Primary's messages keeps the Primary's effort, because another would miss the cache.
        """
        if request.role == "shadow" and not request.shared_messages and self.effort not in (None, "none", "minimal"):
            return "low"
        return self.effort

    def to_native(self, items: list[Json]) -> Native:
        """Wrap a reply that is in the protocol's own format, so that later requests can send it back unchanged."""
        return Native(self.endpoint.full_name, repair_surrogates(items))

    def native_items(self, message: Message) -> list[Json] | None:
        """Return the items that `to_native` kept for a message, or None unless this same model wrote them."""
        if message.native and message.native.model == self.endpoint.full_name:
            return message.native.items
        return None

    def _fetch_once(self, path: str, body: Json | None, timeout: float) -> Json | Fault:
        options = {"timeout": timeout, "headers": self.headers}
        try:
            if body is None:
                answer = self.client.get(path, cast_to=object, options=options)
            else:
                answer = self.client.post(path, cast_to=object, options=options, body=body)
        except (self.sdk.APIError, httpx2.HTTPError) as error:
            return self._reword_for_user(self._error_to_fault(error))
        except ValueError:  # The answer was not valid JSON.
            return {}
        return answer if isinstance(answer, dict) else {}

    def _error_to_fault(self, error: Any) -> Fault:
        """Convert an exception from the SDK or from httpx2."""
        if isinstance(error, self.sdk.APIStatusError):
            return classify(error.status_code, error.body or error.message, error.response.headers)
        if isinstance(error, self.sdk.APIConnectionError | httpx2.HTTPError):
            cause = error.__cause__ or error
            if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout):
                return Fault("unreachable", f"no connection to {self.endpoint.url} ({cause})")
            if isinstance(cause, httpx2.TimeoutException):
                return Fault("broken", "the reply stalled")
            return Fault("broken", f"the connection was cut ({cause})")
        return classify(None, error.body or error.message)

    def _reword_for_user(self, fault: Fault) -> Fault:
        """Hide the key in a fault's message, and name the server if it refused the key or the model."""
        endpoint = self.endpoint
        message = fault.message if endpoint.key == NO_KEY else fault.message.replace(endpoint.key, "[key]")
        if fault.kind == "key":
            message = f"{endpoint.url} refused the key ({message}). {endpoint.key_advice}"
        elif fault.kind == "not_found":
            message = f"{endpoint.url} does not serve the model {endpoint.name!r} ({message})"
        return replace(fault, message=message)
