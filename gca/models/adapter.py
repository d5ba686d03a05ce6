"""What the three wire adapters share."""

import json
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import httpx2
from msgspec.structs import replace

from gca.core.schema.messages import Fault, Json, Message, Native, Reply, Request, ToolCall
from gca.core.schema.setup import ModelInfo
from gca.core.text import clean
from gca.models.endpoint import NO_KEY, Endpoint
from gca.models.faults import classify

ENDED_EARLY = Fault("broken", "the reply ended before it was complete")
CONNECT_SECONDS = 10


class Adapter(ABC):
    """A subclass sends a request through its SDK, and reads the stream's events as plain JSON."""

    def __init__(self, endpoint: Endpoint, effort: str | None, stall_timeout: float) -> None:
        self.endpoint, self.effort, self.stall_timeout = endpoint, effort, stall_timeout
        self.info = ModelInfo(endpoint.model)
        self.sdk = self.load_sdk()
        self.headers: Json = {name: self.sdk.Omit() for name in endpoint.withheld_headers()}
        self.client = self.sdk.Client(
            api_key=endpoint.key,
            base_url=endpoint.url,
            max_retries=0,  # retries are the core's, where they are visible and recorded
            timeout=httpx2.Timeout(stall_timeout, connect=CONNECT_SECONDS),
        )

    @abstractmethod
    def load_sdk(self) -> Any: ...

    @abstractmethod
    def send(self, request: Request, headers: dict[str, str]) -> Any:
        """Open the SDK's stream."""

    @abstractmethod
    def read(self, events: Iterator[Json], request: Request) -> Reply | Fault: ...

    def complete(self, request: Request) -> Reply | Fault:
        headers = {**self.headers, "X-GCA-Generation": str(request.generation), "X-GCA-Call": request.role}
        stream = None
        try:
            with self.send(request, headers) as stream:
                result = self.read(self._events(stream), request)
        except (self.sdk.APIError, httpx2.HTTPError) as error:
            result = self._fault(error)
        except (ValueError, LookupError, TypeError, AttributeError) as error:  # the SDKs do not validate replies
            result = Fault("broken", f"the reply could not be read ({error!r})")
        return replace(self._explain(result), billed=stream is not None) if isinstance(result, Fault) else result

    def fetch(self, path: str, body: Json | None = None, timeout: float = 15) -> Json | Fault:
        """Ask the server about itself. With a `body`, by POST."""
        for pause in (0.1, 0.4, 1.0):
            answer = self._fetch(path, body, timeout)
            if not isinstance(answer, Fault) or answer.kind not in ("busy", "broken"):
                return answer
            time.sleep(pause)
        return self._fetch(path, body, timeout)

    def _fetch(self, path: str, body: Json | None, timeout: float) -> Json | Fault:
        options = {"timeout": timeout, "headers": self.headers}
        try:
            if body is None:
                answer = self.client.get(path, cast_to=object, options=options)
            else:
                answer = self.client.post(path, cast_to=object, options=options, body=body)
        except (self.sdk.APIError, httpx2.HTTPError) as error:
            return self._explain(self._fault(error))
        except ValueError:
            return {}
        return answer if isinstance(answer, dict) else {}

    def effort_for(self, request: Request) -> str | None:
        """The Shadow has a short deadline, and little room to think in."""
        return "low" if request.role == "shadow" and self.effort not in (None, "none", "minimal") else self.effort

    def native(self, items: list[Json]) -> Native:
        return Native(self.endpoint.model, scrub(items))

    def own_items(self, message: Message) -> list[Json] | None:
        """The reply as it came, if it came from this model."""
        return message.native.items if message.native and message.native.model == self.endpoint.model else None

    def _events(self, stream: Any) -> Iterator[Json]:
        body = stream.response.stream = Watched(stream.response.stream, self.stall_timeout)
        for event in stream:
            body.progress = time.monotonic()
            yield event.to_dict(warnings=False)

    def _fault(self, error: Any) -> Fault:
        if isinstance(error, self.sdk.APIStatusError):
            return classify(error.status_code, error.body or error.message, error.response.headers)
        if isinstance(error, self.sdk.APIConnectionError | httpx2.HTTPError):
            cause = error.__cause__ or error
            if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout):
                return Fault("unreachable", f"no connection to {self.endpoint.url} ({cause})")
            stalled = isinstance(cause, httpx2.TimeoutException)
            return Fault("broken", "the reply stalled" if stalled else f"the connection was cut ({cause})")
        return classify(None, error.body or error.message)

    def _explain(self, fault: Fault) -> Fault:
        endpoint = self.endpoint
        message = fault.message if endpoint.key == NO_KEY else fault.message.replace(endpoint.key, "[key]")
        if fault.kind == "key":
            message = f"{endpoint.url} refused the key ({message}). {endpoint.key_advice}"
        elif fault.kind == "not_found":
            message = f"{endpoint.url} does not serve the model {endpoint.name!r} ({message})"
        return replace(fault, message=message)


class Watched(httpx2.SyncByteStream):
    """A body that times out when it holds nothing but keep-alives, which the read time-out takes for progress."""

    def __init__(self, body: httpx2.SyncByteStream, seconds: float) -> None:
        self.body, self.seconds, self.progress = body, seconds, time.monotonic()

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self.body:
            yield chunk
            if time.monotonic() - self.progress > 3 * self.seconds:  # a model may think in silence for long
                raise httpx2.ReadTimeout("only keep-alives")

    def close(self) -> None:
        self.body.close()


def read_call(call_id: str, name: str, arguments: str) -> ToolCall:
    try:
        parsed = json.loads(arguments.strip() or "{}", strict=False, parse_constant=str)
        if isinstance(parsed, dict):
            return ToolCall(clean(name), scrub(parsed), call_id)
    except (ValueError, RecursionError):
        pass
    return ToolCall(clean(name), {}, call_id, unparsed=clean(arguments))


def scrub(value: Any) -> Any:
    """JSON can spell a lone surrogate, which nothing can then encode."""
    if isinstance(value, str):
        return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if isinstance(value, list):
        return [scrub(item) for item in value]
    if isinstance(value, dict):
        return {scrub(key): scrub(item) for key, item in value.items()}
    return value


def count(usage: Json, *path: str) -> int:
    """A token count that a server may have left out, or set to null."""
    value: Any = usage
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return max(0, value) if isinstance(value, int) else 0
