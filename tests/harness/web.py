"""Plain HTTP on loopback, as a client and as a server."""

import json
import threading
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPMessage, HTTPResponse
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import urlsplit

from harness.processes import PATIENCE_SECONDS


@dataclass
class Reply:
    status: int
    headers: HTTPMessage
    body: bytes

    def json(self) -> Any:
        return json.loads(self.body)


@contextmanager
def exchange(
    method: str, url: str, body: bytes | None, headers: Mapping[str, str]
) -> Iterator[HTTPResponse]:
    address = urlsplit(url)
    target = address.path + (f"?{address.query}" if address.query else "")
    with closing(HTTPConnection(address.netloc, timeout=PATIENCE_SECONDS)) as connection:
        connection.request(method, target, body, dict(headers))
        yield connection.getresponse()


def send(
    method: str, url: str, payload: object = None, headers: Mapping[str, str] | None = None
) -> Reply:
    body = None if payload is None else json.dumps(payload).encode()
    content_type = {} if body is None else {"Content-Type": "application/json"}
    with exchange(method, url, body, {**content_type, **(headers or {})}) as response:
        return Reply(response.status, response.headers, response.read())


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def read_body(self) -> bytes:
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))

    def reply(self, status: int, body: bytes = b"", headers: Mapping[str, str] = {}) -> None:
        self.send_response_only(status)
        for name, value in {**headers, "Content-Length": str(len(body))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def reply_json(self, status: int, payload: object) -> None:
        self.reply(status, json.dumps(payload).encode(), {"Content-Type": "application/json"})

    def log_message(self, format: str, *args: Any) -> None:
        pass


class Server(ThreadingHTTPServer):
    # The default of 5 stalls connections when many callers come at once.
    request_queue_size = 512


@contextmanager
def serving(handler: type[Handler]) -> Iterator[str]:
    """Serves on a free port, and yields the address."""
    with Server(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
