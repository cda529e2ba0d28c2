"""The stand-in Coalesce and Snowflake, and the routes that steer it."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from harness import web
from harness.processes import Process
from harness.workspace import binary


@dataclass
class Sandbox:
    settings: dict[str, str]

    def api(self, method: str, path: str, payload: object = None) -> web.Reply:
        """A request to Coalesce's API, as the product would send it."""
        token = {"Authorization": f"Bearer {self.settings['COALESCE_ACCESS_TOKEN']}"}
        return web.send(method, self.settings["COALESCE_BASE_URL"] + path, payload, token)

    def rotate_tokens(self) -> None:
        self.settings = self._control("POST", "rotate")

    def plant(self, **plan: object) -> int:
        """Adds a run that went wrong as the plan says, and returns its id."""
        return int(self._control("POST", "runs", plan)["run_id"])

    def execute(self, sql: str) -> None:
        self._control("POST", "sql", {"sql": sql})

    def load(self, statements: Iterable[str]) -> None:
        for sql in statements:
            self.execute(sql)

    def warehouse_statements(self) -> list[str]:
        return list(self._control("GET", "warehouse"))

    def statements(self) -> list[Any]:
        return list(self._control("GET", "statements"))

    def requests(self) -> list[Any]:
        return list(self._control("GET", "requests"))

    def peak_concurrency(self) -> dict[str, int]:
        return dict(self._control("GET", "concurrency"))

    def add_fault(self, **fault: object) -> None:
        self._control("POST", "faults", fault)

    def set_latency(self, milliseconds: int) -> None:
        self._control("POST", "latency", milliseconds)

    def take_tally(self) -> dict[str, int]:
        """The traffic since this was last asked."""
        return dict(self._control("POST", "tally"))

    def _control(self, method: str, route: str, payload: object = None) -> Any:
        reply = web.send(method, f"{self.settings['COALESCE_BASE_URL']}/sandbox/{route}", payload)
        assert reply.status == 200, (payload, reply.body)
        return reply.json()


@contextmanager
def sandbox(*arguments: str) -> Iterator[Sandbox]:
    with Process([binary("plumbline-sandbox"), *arguments]) as process:
        ready = process.wait_for("its settings", lambda: process.stdout)[0]
        yield Sandbox(json.loads(ready)["settings"])
