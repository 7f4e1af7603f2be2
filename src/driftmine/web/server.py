"""A listening socket, and the application that is served on it."""

import socket
from ipaddress import ip_address

import uvicorn
from starlette.types import ASGIApp

from driftmine.core.errors import DriftmineError, option

USUAL_PORT = 8765

_MOST_CONNECTIONS = 100


class Server:
    """It takes its port at once, so that a slip does not wait for a large file to be read.

    Without a `port` it takes the usual one, or else any that is free.
    """

    def __init__(self, host: str, port: int | None) -> None:
        self.host = host.strip("[]")
        if not self.host:  # which a socket would take for every address
            raise DriftmineError(f"{option('host')} is empty.")
        try:
            self._socket = self._listen(USUAL_PORT if port is None else port)
        except DriftmineError:
            if port is not None:
                raise
            self._socket = self._listen(0)
        self._running: uvicorn.Server | None = None

    @property
    def is_local(self) -> bool:
        """Whether only this machine can reach it."""
        return ip_address(self._socket.getsockname()[0]).is_loopback

    @property
    def url(self) -> str:
        """Where the page is."""
        address, port = self._socket.getsockname()[:2]
        host = "localhost" if ip_address(address).is_unspecified else self.host
        return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"

    def run(self, application: ASGIApp) -> None:
        """Serve until Ctrl-C or `close`."""
        config = uvicorn.Config(
            application,
            log_config=None,
            log_level="error",
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            limit_concurrency=_MOST_CONNECTIONS,
        )
        self._running = uvicorn.Server(config)
        self._running.run([self._socket])

    @property
    def stopping(self) -> bool:
        """Whether it has been asked to stop."""
        return self._running is not None and self._running.should_exit

    def close(self) -> None:
        """Stop serving, and give up the port."""
        if self._running:
            self._running.should_exit = True
        else:
            self._socket.close()

    def _listen(self, port: int) -> socket.socket:
        try:
            family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
            return socket.create_server((self.host, port), family=family)
        except (OSError, TypeError) as error:
            raise DriftmineError(
                f"Cannot listen at {option('host', self.host)} and {option('port', port)}: "
                f"{getattr(error, 'strerror', error)}."
            ) from None
