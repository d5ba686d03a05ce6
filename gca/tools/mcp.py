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
from http import HTTPStatus
from pathlib import Path
from typing import Any, TypeVar

from gca.core.schema.messages import Json, ToolSpec
from gca.core.text import clean, clip
from gca.errors import ToolError
from gca.shell.output import RawOutput
from gca.shell.runner import Shell
from gca.tools.context import ToolContext
from gca.tools.mcp_entry import ServerConfig, Transport
from gca.tools.mcp_errors import describe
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
        self._http_error = 0
        """The status with which a remote server refused the latest request, if it did."""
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

    def advice(self) -> str:
        """Tell the operator what to do about a start that failed."""
        if self._http_error in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            return "gca has no OAuth login, so give the server a valid token in `headers`."
        if self.config.url:
            return "Check its `url` and its `type`."
        return f"See {self.log}."

    def close(self) -> None:
        self._disconnect()
        self.loop.call_soon_threadsafe(self.loop.stop)

    def _run_on_loop(self, work: Coroutine[Any, Any, T], seconds: float) -> T:
        """Run `work` on the server's event loop, and return its result. Any failure is raised as a `ToolError`."""
        self._http_error = 0
        try:
            return self._wait_for(work, seconds)
        except Exception as error:
            problem = describe(error, self._http_error, self.config)
            # A server that only refused this call keeps running, and so keeps its state. Otherwise the connection is
            # closed, so that the next call opens a new one.
            if isinstance(error, TimeoutError) or not self._still_answers():
                self._disconnect()
            raise ToolError("server_failed", server=self.config.name, error=problem) from error

    def _note_status(self, response: Any) -> None:
        """Keep an error's status, which the SDK drops. A 404 or 405 may only mean a wrong transport."""
        status = response.status_code
        if not (self._http_error and status in (HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED)):
            self._http_error = 0 if response.is_success else status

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

        async def on_response(response: Any) -> None:
            if kind == "sse" or response.request.method == "POST":  # Streamable HTTP works without the other methods.
                self._note_status(response)

        def http_client(headers: Any = None, timeout: Any = None, auth: Any = None) -> Any:
            hooks = {"response": [on_response]}
            return httpx2.AsyncClient(headers=headers, timeout=timeout, auth=auth, event_hooks=hooks)

        config = self.config
        async with contextlib.AsyncExitStack() as stack:
            transport: Any
            if kind == "sse":
                transport = sse_client(config.url, headers=config.headers, httpx_client_factory=http_client)
            elif kind == "http":
                http = http_client(headers=config.headers, timeout=httpx2.Timeout(30, read=None))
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
