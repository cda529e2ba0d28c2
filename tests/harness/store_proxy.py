"""Stands between the product and moto's S3, to fail requests or stop them at a chosen record."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Literal

from harness import web

# "pass" works and "refuse" is a 403. The others close the connection with no reply: "drop" and
# "lose" at once, "hold" and "land" on release. Only "lose" and "land" take effect first.
Fate = Literal["pass", "refuse", "drop", "lose", "hold", "land"]
# Given the method, and the path followed by the body.
Rule = Callable[[str, bytes], Fate]
Answer = tuple[int, bytes, dict[str, str]]

NOT_FORWARDED = {"connection", "content-length", "date", "host", "server", "transfer-encoding"}


def _forwarded(headers: Iterable[tuple[str, str]]) -> dict[str, str]:
    return {name: value for name, value in headers if name.lower() not in NOT_FORWARDED}


def working(method: str, request: bytes) -> Fate:
    return "pass"


def on_writing(marker: bytes, fate: Fate) -> Rule:
    return lambda method, request: fate if method == "PUT" and marker in request else "pass"


@dataclass
class StoreProxy:
    url: str = ""
    rule: Rule = working
    is_holding: bool = False
    released: threading.Event = field(default_factory=threading.Event)

    def mend(self) -> None:
        self.rule, self.is_holding = working, False
        released, self.released = self.released, threading.Event()
        released.set()


@contextmanager
def store_proxy(moto: str) -> Iterator[StoreProxy]:
    proxy = StoreProxy()
    # S3's create-if-absent is atomic, and moto's is a check followed by a write.
    one_at_a_time = threading.Lock()
    # moto's last answer to each read. It is far slower than S3, too slow for 50 callers' polling.
    unchanged: dict[str, Answer] = {}

    class Proxy(web.Handler):
        def handle(self) -> None:
            with suppress(ConnectionError):
                super().handle()

        def serve(self) -> None:
            body, released = self.read_body(), proxy.released
            # A writer that was killed halfway through its request wrote nothing.
            is_whole = len(body) == int(self.headers.get("Content-Length", 0))
            fate = proxy.rule(self.command, self.path.encode() + body) if is_whole else "drop"
            self.close_connection = fate not in ("pass", "refuse")
            if fate == "refuse":
                self.reply(403, b"<Error><Code>AccessDenied</Code></Error>")
            elif fate == "pass":
                self.reply(*self.forward(body))
            elif fate in ("lose", "land"):
                self.forward(body)
            if fate in ("hold", "land"):
                proxy.is_holding = True
                released.wait()

        def forward(self, body: bytes) -> Answer:
            if self.command == "GET" and (known := unchanged.get(self.path)):
                return known
            headers = _forwarded(self.headers.items())
            with one_at_a_time:
                if self.command == "GET" and self.path in unchanged:
                    return unchanged[self.path]
                unchanged.pop(self.path, None)
                with web.exchange(self.command, moto + self.path, body, headers) as reply:
                    answer = reply.status, reply.read(), _forwarded(reply.getheaders())
                if self.command == "GET":
                    unchanged[self.path] = answer
                return answer

        do_GET = do_PUT = serve

    with web.serving(Proxy) as proxy.url:
        try:
            yield proxy
        finally:
            proxy.mend()
