"""Listening, and keeping other web pages and other computers out."""

import ipaddress
import mimetypes
import socket
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import urlsplit

import uvicorn
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from onelook.api.console import log
from onelook.core.errors import OnelookError

# Windows' registry often calls scripts plain text, which a browser then refuses to run.
mimetypes.add_type("text/javascript", ".js")
mimetypes.add_type("text/css", ".css")

_SAFETY = [
    (
        b"content-security-policy",
        b"default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'",
    ),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
]


def is_loopback(host: str | None) -> bool:
    with suppress(ValueError):
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    return False


def listen(host: str, port: int, token: str | None = None) -> socket.socket:
    if not is_loopback(host) and not token:
        raise OnelookError(
            f"Other computers can reach {host}, so it needs a token. Set ONELOOK_TOKEN to a long "
            "secret, which clients then send as `Authorization: Bearer TOKEN`."
        )
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except (OSError, OverflowError) as error:
        raise OnelookError(
            f"Cannot listen on {host}:{port} ({error}). Give another --port."
        ) from None
    # Connections inherit it. Without it, a body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run(app: ASGIApp, listener: socket.socket, opened: Callable[[str], object] = str) -> None:
    """Until Ctrl-C."""
    host, port = listener.getsockname()[:2]
    url = f"http://{f'[{host}]' if ':' in host else host}:{port}"
    log.info(f"Listening on {url} - Ctrl-C ends.")
    opened(url)
    config = uvicorn.Config(
        app,
        ws="none",
        log_config=None,
        log_level="warning",
        access_log=False,
        timeout_graceful_shutdown=5,
    )
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])


class OwnPagesOnly:
    """Any page in the user's browser can send requests to loopback, or rename itself to it."""

    def __init__(self, app: ASGIApp, any_host: bool = False) -> None:
        self._app, self._any_host = app, any_host

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_safety(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_SAFETY]
            await send(message)

        if scope["type"] == "http" and not self._allows(Headers(scope=scope)):
            refusal = JSONResponse({"detail": "Only this server's own pages may ask."}, 403)
            await refusal(scope, receive, send)
        else:
            await self._app(scope, receive, with_safety)

    def _allows(self, headers: Headers) -> bool:
        host, origin = headers.get("host", ""), headers.get("origin")
        with suppress(ValueError):
            known = self._any_host or is_loopback(urlsplit(f"//{host}").hostname)
            return known and (origin is None or urlsplit(origin).netloc == host)
        return False
