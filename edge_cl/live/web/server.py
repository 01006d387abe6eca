"""Listen, and serve the page and the endpoints on a thread of the process."""

import asyncio
import logging
import os
import re
import socket
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from ipaddress import ip_address
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol

from edge_cl.budget.memory_model import MB
from edge_cl.errors import EdgeCLError
from edge_cl.live.web.access import address_of, kept_token
from edge_cl.live.web.bodies import Bodies
from edge_cl.live.web.endpoints import MOST_REQUESTS, Dispatcher, Endpoint, explain
from edge_cl.live.web.guard import Guard
from edge_cl.live.web.openapi import describe
from edge_cl.live.web.recent import RecentFrames
from edge_cl.live.web.routes import ENDPOINTS, Site

if TYPE_CHECKING:
    from edge_cl.live.service import File, Live

PAGE = Path(__file__).parents[1] / "page"
# The machine's own table of types may be wrong, and a browser would then refuse the script.
MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
    ".png": "image/png",
}
MOST_CONNECTIONS, IDLE_SECONDS, STOPPING_SECONDS = 100, 10, 3
log = logging.getLogger(__name__)


class Server:
    BYTES = 14 * MB  # Its libraries, threads and connections.

    def __init__(
        self,
        address: str | int,
        token: str | None,
        cert: "File | None",
        key: "File | None",
        model: Path,
    ) -> None:
        self._host, self._port = address_of(address)
        token = token or os.environ.get("EDGE_CL_TOKEN")
        if token and not re.fullmatch("[!-~]+", token):
            raise EdgeCLError("A token may have only ASCII letters, digits and punctuation.")
        if key and not cert:
            raise EdgeCLError("--key needs its certificate, as --cert.")
        self.token, self._is_token_made, self._model = token or None, False, model
        self.recent, self._bodies, self.url = RecentFrames(), Bodies(), ""
        self.shares = self.recent.memory, self._bodies.memory
        self._app: ASGIApp | None = None
        self._config = uvicorn.Config(
            self._respond,
            interface="asgi3",
            loop="asyncio",
            http=_Connection,
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            limit_concurrency=MOST_CONNECTIONS + 1,
            timeout_keep_alive=IDLE_SECONDS,
            timeout_graceful_shutdown=STOPPING_SECONDS,
            ssl_certfile=cert and os.fspath(cert),
            ssl_keyfile=key and os.fspath(key),
        )
        try:
            self._config.load()
        except OSError as error:
            raise EdgeCLError(
                f"Cannot use {cert} and {key or 'the key in it'} for HTTPS: {error.strerror}. Give "
                "a certificate and its private key, as PEM files."
            ) from error

    @contextmanager
    def listening(self) -> Iterator[None]:
        family = socket.AF_INET6 if ":" in self._host else socket.AF_INET
        try:
            self._socket = socket.create_server((self._host, self._port), family=family)
        except OSError as error:
            problem = (
                os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
            )
            raise EdgeCLError(
                f"Cannot listen on port {self._port} of {self._host}: {problem}. Give --http "
                "another port or host."
            ) from error
        with self._socket as listener:
            # Connections inherit it. Without it, each answer's body would wait 40 ms.
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            address, port = ip_address(listener.getsockname()[0]), listener.getsockname()[1]
            if not (address.is_loopback or self.token):
                self.token, self._is_token_made = kept_token(self._model), True
            self._is_everywhere = address.is_unspecified
            host = {4: "127.0.0.1", 6: "::1"}[address.version] if self._is_everywhere else address
            host = f"[{host}]" if address.version == 6 else host
            self.url = f"{'https' if self._config.ssl else 'http'}://{host}:{port}"
            yield

    @contextmanager
    def serving(self, live: "Live") -> Iterator[None]:
        threads = ThreadPoolExecutor(MOST_REQUESTS)
        self._app = self._application(Dispatcher(Site(live, self.recent), self._bodies, threads))
        server = uvicorn.Server(self._config)
        thread = live.spawn(partial(server.run, [self._socket]))
        log.info("Open %s/%s", self.url, f"#token={self.token}" if self._is_token_made else "")
        if self._is_everywhere:
            log.info("From another device, put this machine's name or address in that link.")
        try:
            yield
        finally:
            live.ended.set()
            server.should_exit = True
            thread.join()
            threads.shutdown(wait=False, cancel_futures=True)

    async def _respond(self, scope: Scope, receive: Receive, send: Send) -> None:
        assert self._app is not None
        await self._app(scope, receive, send)

    def _application(self, dispatcher: Dispatcher) -> ASGIApp:
        files = {
            f"/page/{path.relative_to(PAGE).as_posix()}": (path.read_bytes(), media_type)
            for path in PAGE.rglob("*")
            if (media_type := MEDIA_TYPES.get(path.suffix))
        }
        files["/"] = files.pop("/page/index.html")
        description = describe(ENDPOINTS, has_token=bool(self.token))
        files["/openapi.json"] = msgspec.json.encode(description), "application/json"

        async def file(request: Request) -> Response:
            content, media_type = files[request.scope["path"]]
            return Response(content, media_type=media_type)

        by_path: dict[str, dict[str, Endpoint]] = defaultdict(dict)
        for endpoint in ENDPOINTS:
            by_path[endpoint.path][endpoint.method] = endpoint
        routes = [
            Route(path, partial(dispatcher.respond, endpoints), methods=list(endpoints))
            for path, endpoints in by_path.items()
        ]
        routes += [Route(path, file) for path in files]
        handlers = {HTTPException: explain, Exception: explain}
        return Guard(Starlette(routes=routes, exception_handlers=handlers), self.token, set(files))


class _Connection(H11Protocol):
    """Closed when it stays without a whole request. uvicorn would keep a silent one for ever."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._watch(None)

    def connection_lost(self, error: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(error)

    def _watch(self, finished: object) -> None:
        """`finished` is the last request, if it had been answered when this last looked."""
        self._timer = self.loop.call_later(IDLE_SECONDS, self._look, finished)

    def _look(self, finished: object) -> None:
        if self.cycle is finished:
            self.transport.close()
        else:
            self._watch(self.cycle if self.cycle.response_complete else None)
