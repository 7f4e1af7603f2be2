"""Keeps other sites out: their pages must not read the data through the user's browser."""

import socket
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Guard:
    """Middleware that checks whom a request is for and whom it is from, and adds strict headers.

    A site can point a name of its own at this machine, so only known names are answered. A server
    that is not `local` also answers to the machine's name and to any numeric address.
    """

    def __init__(self, app: ASGIApp, host: str, local: bool) -> None:
        self._app, self._local = app, local
        self._names = {"localhost", "127.0.0.1", "::1", host.lower()}
        if not local:
            self._names.add(socket.gethostname().lower())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_strictly(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        headers, app = Headers(scope=scope), self._app
        if not self.is_ours(headers.get("host", "")):
            app = PlainTextResponse("Unknown host. Use the address that driftmine printed.", 400)
        elif _is_cross_site(headers) and not _is_link_to_page(scope, headers):
            app = PlainTextResponse("Requests from other sites are refused.", 403)
        await app(scope, receive, send_strictly)

    def is_ours(self, host: str) -> bool:
        """Whether a `Host` header names this server."""
        with suppress(ValueError):
            parts = urlsplit(f"//{host}")
            name = parts.hostname or ""
            if parts.netloc == host and parts.username is None and parts.port != 0:
                return name in self._names or (not self._local and bool(ip_address(name)))
        return False


def _is_cross_site(headers: Headers) -> bool:
    """Another port of this machine counts as another site."""
    origin = headers.get("origin")
    foreign = origin is not None and origin.partition("://")[2] != headers["host"]
    return foreign or headers.get("sec-fetch-site", "none") not in ("same-origin", "none")


def _is_link_to_page(scope: Scope, headers: Headers) -> bool:
    """Following a link shows the page to the user, and nothing to the site that has the link."""
    return (scope["method"], scope["path"], headers.get("sec-fetch-dest")) == (
        "GET",
        "/",
        "document",
    )
