"""Provides tools from MCP servers, through the official SDK.

If a server hangs or dies, that one call fails and the mission goes on.
"""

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
from gca.tools.mcp_launch import Launcher
from gca.util.waiting import wait_for

T = TypeVar("T")
START_SECONDS = 45
DESCRIPTION_TOKENS = 400
# These JSON-RPC codes mean "method not found", "invalid params" and "internal error". The server is still working.
REFUSED_CALL_CODES = (-32601, -32602, -32603)


class Server:
    """Connects to one MCP server, and connects again if the connection is lost.

    Each server has an event loop on a thread of its own, because the SDK is async only.
    """

    def __init__(
        self, config: ServerConfig, launcher: Launcher, log: Path, timeout: float, stop: threading.Event
    ) -> None:
        self.config, self.launcher, self.log, self.timeout, self.stop = config, launcher, log, timeout, stop
        self.loop = asyncio.new_event_loop()
        self._client: Any = None
        self._connection_task: asyncio.Task[None] | None = None
        # The SDK's log is silenced, because its errors are reported in the results of tool calls.
        logging.getLogger("mcp").addHandler(logging.NullHandler())
        threading.Thread(target=self.loop.run_forever, daemon=True).start()

    def tools(self) -> list["McpTool"]:
        listed = self._run_on_loop(self._list_tools(), START_SECONDS)
        return [McpTool(self, tool.name, self._spec(tool)) for tool in listed]

    def call(self, name: str, arguments: Json) -> RawOutput:
        self._run_on_loop(self._connect(), START_SECONDS)
        result = self._run_on_loop(self._client.call_tool(name, arguments), self.timeout)
        text = "\n".join(_text_of(part) for part in result.content)
        return RawOutput(text or json.dumps(result.structured_content), failed=bool(result.is_error))

    def close(self) -> None:
        self._disconnect()
        self.loop.call_soon_threadsafe(self.loop.stop)

    def _run_on_loop(self, work: Coroutine[Any, Any, T], seconds: float) -> T:
        """Run `work` on the server's event loop, and return its result. Any failure is raised as a `ToolError`."""
        future: Future[T] = asyncio.run_coroutine_threadsafe(work, self.loop)
        done = threading.Event()
        future.add_done_callback(lambda _: done.set())
        try:
            if not wait_for(done, seconds, self.stop):
                future.cancel()
                raise TimeoutError(f"no answer within {seconds:g} s")
            return future.result()
        except Exception as error:
            # The connection is closed, so that the next call opens a new one. If the server only refused this call,
            # the connection stays open, so that the server keeps its state.
            if getattr(error, "code", None) not in REFUSED_CALL_CODES:
                self._disconnect()
            cause: BaseException = error
            while isinstance(cause, BaseExceptionGroup):
                cause = cause.exceptions[0]
            raise ToolError(
                "server_failed", server=self.config.name, error=one_line(str(cause) or repr(cause), 300)
            ) from error

    def _disconnect(self) -> None:
        async def cancel_task() -> None:
            if self._connection_task:
                self._connection_task.cancel()
                await asyncio.wait([self._connection_task])

        with contextlib.suppress(TimeoutError):
            asyncio.run_coroutine_threadsafe(cancel_task(), self.loop).result(10)
        self._connection_task = None

    async def _connect(self) -> None:
        if self._connection_task and not self._connection_task.done():
            return
        ready: asyncio.Future[Any] = self.loop.create_future()

        async def stay_connected() -> None:
            """Keep the client open until this task is cancelled. The SDK needs one task to open and close it."""
            try:
                async with self._open_client() as client:
                    ready.set_result(client)
                    await asyncio.Event().wait()
            except Exception as error:
                if not ready.done():
                    ready.set_exception(error)

        self._connection_task = asyncio.create_task(stay_connected())
        self._client = await ready

    @contextlib.asynccontextmanager
    async def _open_client(self) -> AsyncIterator[Any]:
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
                (program, *arguments), variables = self.launcher.command()
                command = mcp.StdioServerParameters(
                    command=program, args=arguments, env=variables, cwd=self.launcher.folder
                )
                transport = stdio_client(command, stack.enter_context(self.log.open("a")))
            yield await stack.enter_async_context(mcp.Client(transport))

    async def _list_tools(self) -> list[Any]:
        await self._connect()
        page = await self._client.list_tools()
        tools = list(page.tools)
        while page.next_cursor:
            page = await self._client.list_tools(cursor=page.next_cursor)
            tools += page.tools
        return tools

    def _spec(self, tool: Any) -> ToolSpec:
        """Describe a tool in a form that every provider accepts. A name that has to be changed gets a hash added."""
        name = f"{self.config.name}__{tool.name}"
        legal_name = "".join(c if c.isascii() and (c.isalnum() or c in "_-") else "_" for c in name)
        if legal_name != name or len(name) > 64:
            legal_name = f"{legal_name[:57]}_{hashlib.sha256(name.encode()).hexdigest()[:6]}"
        # A union at the top of the schema is removed, because providers refuse it.
        schema = {k: v for k, v in tool.input_schema.items() if k not in ("oneOf", "anyOf", "allOf", "$schema")}
        description = clip(tool.description or tool.name, DESCRIPTION_TOKENS)
        return ToolSpec(legal_name, {"properties": {}, **schema, "type": "object"}, description)


def _text_of(part: Any) -> str:
    """Return the text of one part of a result. A part that has none, such as an image, is shown as its type."""
    content = getattr(part, "resource", part)
    return getattr(content, "text", None) or f"[{part.type}]"


@dataclass(frozen=True)
class McpTool:
    server: Server
    name: str
    spec: ToolSpec

    def run(self, arguments: Json, context: ToolContext) -> RawOutput:
        return self.server.call(self.name, arguments)
