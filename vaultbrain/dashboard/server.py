"""The dashboard on loopback: two routes, each answered afresh from the vault."""

import json
import os
import re
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

from vaultbrain.dashboard import page
from vaultbrain.dashboard.stats import stats
from vaultbrain.errors import VaultError
from vaultbrain.store.location import Location
from vaultbrain.store.reader import Reader

API = "/api/olympus/brain-stats"

# A site that points its own name at 127.0.0.1 still sends that name. A tunnel changes the port.
_LOOPBACK_HOST = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d{1,5})?", re.IGNORECASE)
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Server(ThreadingTCPServer):
    """Port 0 takes any free port."""

    allow_reuse_address = os.name != "nt"  # On Windows it would share a port that is in use.
    daemon_threads = True

    def __init__(self, location: Location, port: int, past: page.Source | None = None) -> None:
        self.location, self.past = location, past
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise VaultError(
                f"cannot listen on port {port} ({error.strerror}); pick another with --port"
            ) from None

    @property
    def url(self) -> str:
        host, port = self.socket.getsockname()
        return f"http://{host}:{port}/"


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 30

    def do_GET(self) -> None:
        status, kind, body = self._answer()
        try:
            self.send_response(status)
            self.send_header("Content-Type", f"{kind}; charset=utf-8")
            self.send_header("Content-Length", str(len(body)))
            for name, value in _HEADERS.items():
                self.send_header(name, value)
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)
        except ConnectionError:
            self.close_connection = True  # The tab was closed or reloaded.

    do_HEAD = do_GET

    def log_message(self, *_: object) -> None:
        """Keep the terminal for the address."""

    def _answer(self) -> tuple[HTTPStatus, str, bytes]:
        hosts = self.headers.get_all("Host", [])
        if len(hosts) != 1 or not _LOOPBACK_HOST.fullmatch(hosts[0]):
            return _refusal(HTTPStatus.FORBIDDEN, f"Open the dashboard at {self.server.url}")
        if (route := self.path.partition("?")[0]) not in ("/", API):
            return _refusal(HTTPStatus.NOT_FOUND, f"There is only / and {API}")
        if not os.path.isdir(self.server.location.git_dir):  # Reading would make it a new cache.
            gone = "The vault was moved or deleted. Serve it again, with --vault and its new place."
            return _refusal(HTTPStatus.SERVICE_UNAVAILABLE, gone)
        try:
            with Reader(self.server.location) as reader:
                if route == API:
                    return HTTPStatus.OK, "application/json", json.dumps(stats(reader)).encode()
                return HTTPStatus.OK, "text/html", page.render(reader, self.server.past)
        except (VaultError, OSError) as error:
            return _refusal(HTTPStatus.SERVICE_UNAVAILABLE, f"The vault cannot be read: {error}")


def _refusal(status: HTTPStatus, reason: str) -> tuple[HTTPStatus, str, bytes]:
    return status, "text/plain", f"{reason}\n".encode("utf-8", "replace")
