"""Tools from MCP servers, through the official SDK. A server that hangs or dies costs only a result."""

import asyncio
import contextlib
import hashlib
import json
import logging
import threading
from collections.abc import AsyncIterator, Coroutine
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from gca.core.schema.messages import Json, ToolSpec
from gca.core.text import clip, one_line
from gca.errors import ToolError
from gca.shell.output import RawOutput
from gca.tools.context import ToolContext
from gca.tools.mcp_config import ServerConfig
from gca.util.waiting import wait_for

T = TypeVar("T")
START_SECONDS = 45
DESCRIPTION_TOKENS = 400


class Server:
    """The SDK is async only, so each server has an event loop on a thread. It connects again when it has to."""

    def __init__(self, config: ServerConfig, cwd: Path, log: Path, timeout: float, stop: threading.Event) -> None:
        self.config, self.cwd, self.log, self.timeout, self.stop = config, cwd, log, timeout, stop
        self.loop = asyncio.new_event_loop()
        self._client: Any = None
        self._holder: asyncio.Task[None] | None = None
        logging.getLogger("mcp").addHandler(logging.NullHandler())  # its tracebacks are told as results
        threading.Thread(target=self.loop.run_forever, daemon=True).start()

    def tools(self) -> list["McpTool"]:
        return [McpTool(self, tool.name, self._spec(tool)) for tool in self._wait(self._list(), START_SECONDS)]

    def call(self, name: str, arguments: Json) -> RawOutput:
        self._wait(self._connect(), START_SECONDS)
        result = self._wait(self._client.call_tool(name, arguments), self.timeout)
        parts = [getattr(getattr(part, "resource", part), "text", None) or f"[{part.type}]" for part in result.content]
        return RawOutput("\n".join(parts) or json.dumps(result.structured_content), failed=bool(result.is_error))

    def close(self) -> None:
        self._drop()
        self.loop.call_soon_threadsafe(self.loop.stop)

    def _wait(self, work: Coroutine[Any, Any, T], seconds: float) -> T:
        future: Future[T] = asyncio.run_coroutine_threadsafe(work, self.loop)
        done = threading.Event()
        future.add_done_callback(lambda _: done.set())
        try:
            if not wait_for(done, seconds, self.stop):
                future.cancel()
                raise TimeoutError(f"no answer within {seconds:g} s")
            return future.result()
        except Exception as error:
            # A server that only disliked the call keeps its state. Any other trouble gets a fresh one.
            if getattr(error, "code", None) not in (-32601, -32602, -32603):
                self._drop()
            cause: BaseException = error
            while isinstance(cause, BaseExceptionGroup):
                cause = cause.exceptions[0]
            raise ToolError(
                "server_failed", server=self.config.name, error=one_line(str(cause) or repr(cause), 300)
            ) from error

    def _drop(self) -> None:
        async def disconnect() -> None:
            if self._holder:
                self._holder.cancel()
                await asyncio.wait([self._holder])

        with contextlib.suppress(TimeoutError):
            asyncio.run_coroutine_threadsafe(disconnect(), self.loop).result(10)
        self._holder = None

    async def _connect(self) -> None:
        if self._holder and not self._holder.done():
            return
        ready: asyncio.Future[Any] = self.loop.create_future()

        async def hold() -> None:
            """The SDK's context has to be entered and left by one task."""
            try:
                async with self._open() as client:
                    ready.set_result(client)
                    await asyncio.Event().wait()
            except Exception as error:
                if not ready.done():
                    ready.set_exception(error)

        self._holder = asyncio.create_task(hold())
        self._client = await ready

    @contextlib.asynccontextmanager
    async def _open(self) -> AsyncIterator[Any]:
        import httpx2
        import mcp
        from mcp.client.sse import sse_client
        from mcp.client.stdio import stdio_client
        from mcp.client.streamable_http import streamable_http_client

        config = self.config
        async with contextlib.AsyncExitStack() as stack:
            transport: Any
            if config.type == "sse":
                transport = sse_client(config.url, headers=config.headers)
            elif config.url:
                http = httpx2.AsyncClient(headers=config.headers, timeout=httpx2.Timeout(30, read=None))
                transport = streamable_http_client(config.url, http_client=await stack.enter_async_context(http))
            else:
                command = mcp.StdioServerParameters(
                    command=config.command, args=config.args, env=config.env, cwd=self.cwd
                )
                transport = stdio_client(command, stack.enter_context(self.log.open("a")))
            yield await stack.enter_async_context(mcp.Client(transport))

    async def _list(self) -> list[Any]:
        await self._connect()
        page = await self._client.list_tools()
        tools = list(page.tools)
        while page.next_cursor:
            page = await self._client.list_tools(cursor=page.next_cursor)
            tools += page.tools
        return tools

    def _spec(self, tool: Any) -> ToolSpec:
        name = f"{self.config.name}__{tool.name}"
        legal = "".join(c if c.isascii() and (c.isalnum() or c in "_-") else "_" for c in name)
        if legal != name or len(name) > 64:
            legal = f"{legal[:57]}_{hashlib.sha256(name.encode()).hexdigest()[:6]}"
        # Providers refuse a union at the top of a schema.
        schema = {k: v for k, v in tool.input_schema.items() if k not in ("oneOf", "anyOf", "allOf", "$schema")}
        description = clip(tool.description or tool.name, DESCRIPTION_TOKENS)
        return ToolSpec(legal, {"properties": {}, **schema, "type": "object"}, description)


@dataclass(frozen=True)
class McpTool:
    server: Server
    name: str
    spec: ToolSpec

    def run(self, arguments: Json, context: ToolContext) -> RawOutput:
        return self.server.call(self.name, arguments)
