"""Provides tools from MCP servers, through the official SDK.

If a server hangs or dies, that one call fails and the mission goes on.
"""

import asyncio
import contextlib
import logging
import threading
from collections.abc import AsyncIterator, Coroutine
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from gca.core.schema.messages import Json, ToolSpec
from gca.core.text import clean, clip, one_line
from gca.errors import ToolError
from gca.shell.output import RawOutput
from gca.shell.runner import Shell
from gca.tools.context import ToolContext
from gca.tools.mcp_entry import ServerConfig, Transport
from gca.tools.mcp_launch import Launcher
from gca.tools.mcp_results import as_output
from gca.tools.mcp_schema import flatten, legal_name
from gca.util.waiting import wait_for

T = TypeVar("T")
PROBE_SECONDS = 10
DESCRIPTION_TOKENS = 400
INSTRUCTIONS_TOKENS = 500


class Server:
    """Connects to one MCP server, and connects again if the connection is lost.

    Each server has an event loop on a thread of its own, because the SDK is async only.
    """

    def __init__(self, config: ServerConfig, launcher: Launcher, shell: Shell, log: Path, timeout: float) -> None:
        """`timeout` limits each call, unless the server's entry has a limit of its own."""
        self.config, self.launcher, self.shell, self.log = config, launcher, shell, log
        self.timeout = config.call_seconds or timeout
        self.loop = asyncio.new_event_loop()
        self._client: Any = None
        self._connection_task: asyncio.Task[None] | None = None
        # The SDK's log is silenced, because its errors are reported in the results of tool calls.
        logging.getLogger("mcp").addHandler(logging.NullHandler())
        threading.Thread(target=self.loop.run_forever, daemon=True).start()

    def tools(self) -> list["McpTool"]:
        """The server's instructions go with its first tool, so they reach only agents that have its tools."""
        listed = self._run_on_loop(self._list_tools(), self.config.start_seconds)
        offered = [tool for tool in listed if self.config.offers(tool.name)]
        instructions = (self._client.instructions or "").strip()
        return [McpTool(self, tool.name, self._spec(tool, "" if n else instructions)) for n, tool in enumerate(offered)]

    def call(self, name: str, arguments: Json) -> Any:
        """Return the SDK's `CallToolResult`."""
        self._run_on_loop(self._connect(), self.config.start_seconds)
        return self._run_on_loop(self._client.call_tool(name, arguments), self.timeout)

    def close(self) -> None:
        self._disconnect()
        self.loop.call_soon_threadsafe(self.loop.stop)

    def _run_on_loop(self, work: Coroutine[Any, Any, T], seconds: float) -> T:
        """Run `work` on the server's event loop, and return its result. Any failure is raised as a `ToolError`."""
        try:
            return self._wait_for(work, seconds)
        except Exception as error:
            # A server that only refused this call keeps running, and so keeps its state. Otherwise the connection is
            # closed, so that the next call opens a new one.
            if isinstance(error, TimeoutError) or not self._still_answers():
                self._disconnect()
            cause: BaseException = error
            while isinstance(cause, BaseExceptionGroup):
                cause = cause.exceptions[0]
            raise ToolError(
                "server_failed", server=self.config.name, error=one_line(str(cause) or repr(cause), 300)
            ) from error

    def _wait_for(self, work: Coroutine[Any, Any, T], seconds: float) -> T:
        future: Future[T] = asyncio.run_coroutine_threadsafe(work, self.loop)
        done = threading.Event()
        future.add_done_callback(lambda _: done.set())
        if not wait_for(done, seconds, self.shell.stop):
            future.cancel()
            raise TimeoutError(f"no answer within {seconds:g} s")
        return future.result()

    def _still_answers(self) -> bool:
        """Ask the server something harmless. An error's code cannot tell, because each server has its own codes."""
        if self._client and self._connection_task and not self._connection_task.done():
            with contextlib.suppress(Exception):
                self._wait_for(self._client.list_tools(cache_mode="bypass"), PROBE_SECONDS)
                return True
        return False

    def _disconnect(self) -> None:
        async def cancel_task() -> None:
            if self._connection_task:
                self._connection_task.cancel()
                await asyncio.wait([self._connection_task])

        with contextlib.suppress(TimeoutError):
            asyncio.run_coroutine_threadsafe(cancel_task(), self.loop).result(10)
        self._client = self._connection_task = None

    async def _connect(self) -> None:
        if self._connection_task and not self._connection_task.done():
            return
        ready: asyncio.Future[Any] = self.loop.create_future()

        async def stay_connected() -> None:
            """Keep the client open until this task is cancelled. The SDK needs one task to open and close it."""
            errors = []
            for transport in self.config.transports:
                try:
                    async with self._open_client(transport) as client:
                        ready.set_result(client)
                        await asyncio.Event().wait()
                except Exception as error:
                    errors.append(error)
                if ready.done():
                    return
            ready.set_exception(errors[0])

        self._connection_task = asyncio.create_task(stay_connected())
        self._client = await ready

    @contextlib.asynccontextmanager
    async def _open_client(self, kind: Transport) -> AsyncIterator[Any]:
        import httpx2
        import mcp
        from mcp.client.sse import sse_client
        from mcp.client.stdio import stdio_client
        from mcp.client.streamable_http import streamable_http_client

        config = self.config
        async with contextlib.AsyncExitStack() as stack:
            transport: Any
            if kind == "sse":
                transport = sse_client(config.url, headers=config.headers)
            elif kind == "http":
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

    def _spec(self, tool: Any, instructions: str) -> ToolSpec:
        schema, choices = flatten(tool.input_schema)
        description = self.shell.render_result(
            "server_tool",
            description=clip(self.shell.mask_secrets(tool.description or tool.name), DESCRIPTION_TOKENS),
            choices=choices,
            server=self.config.name,
            instructions=clip(self.shell.mask_secrets(instructions), INSTRUCTIONS_TOKENS),
        )
        return ToolSpec(legal_name(self.config.name, tool.name), schema, clean(description))


@dataclass(frozen=True)
class McpTool:
    server: Server
    name: str
    spec: ToolSpec

    def run(self, arguments: Json, context: ToolContext) -> RawOutput:
        result, workspace = self.server.call(self.name, arguments), context.workspace
        return as_output(result, self.spec.name, workspace.shell, workspace.access.temp, context.max_tokens)
