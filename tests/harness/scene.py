"""A project, its rows in a warehouse, and a server that is asked about planted failures."""

import itertools
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import rpc
from harness.processes import Process
from harness.sandbox import Sandbox, sandbox
from harness.workspace import binary

_IDS = itertools.count(2)


@dataclass
class Scene:
    coalesce: Sandbox
    server: Process

    def result(self, tool: str, **arguments: object) -> Any:
        return self.server.ask({**rpc.tool_call(tool, **arguments), "id": next(_IDS)})["result"]

    def call(self, tool: str, **arguments: object) -> Any:
        return rpc.structured(self.result(tool, **arguments))

    def diagnose(self, node: str, error: str, **plan: object) -> Any:
        """The one failure, with the diagnosis's `summary` and `not_checked` beside its fields."""
        run_id = self.coalesce.plant(failures=[{"node": node, "error": error}], **plan)
        diagnosis = self.call("investigate_failure", run_id=run_id)
        [failure] = diagnosis["failures"]
        gaps = [gap for gap in diagnosis["not_checked"] if "What changed" not in gap["what"]]
        return {**failure, "summary": diagnosis["summary"], "not_checked": gaps}

    def failed_test(self, node: str, test: str) -> Any:
        run_id = self.coalesce.plant(failed_tests=[{"node": node, "test": test}])
        [failed] = self.call("investigate_failure", run_id=run_id)["failed_tests"]
        return failed


def blame(failure: Mapping[str, Any]) -> tuple[Any, ...]:
    return tuple(failure.get(field) for field in ("column", "origins", "bad_rows", "confidence"))


@contextmanager
def scene(folder: Path, settings: Mapping[str, str]) -> Iterator[Scene]:
    """The warehouse is the sandbox's own unless `settings` name another."""
    command = [binary("plumbline"), "serve", "--stdio"]
    with (
        sandbox("--project", str(folder)) as coalesce,
        Process(command, {**coalesce.settings, **settings}) as server,
    ):
        client = {"name": "scene", "version": "1"}
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
        server.ask(rpc.request("initialize", hello))
        yield Scene(coalesce, server)
