"""A generated project in a sandbox, with a store that holds its index."""

import itertools
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from benchmark.ways import TOKEN, Settings, one_call
from harness.sandbox import Sandbox, sandbox

# Each one's node count and shape. The wide one is about as many bytes as the 8,400.
PROJECTS = {
    "67": (67, "layers"),
    "840": (840, "layers"),
    "8400": (8400, "layers"),
    "wide": (420, "wide"),
    "deep": (8400, "deep"),
    "failures": (8400, "failures"),
}
SOURCE = "RAW_00000"
WORKSPACE = "Development"
PRODUCTION_ID, WORKSPACE_ID = "1", "2"
PIPELINE = {"SNOWFLAKE_USERNAME": "PIPELINE", "SNOWFLAKE_PASSWORD": "sandbox-password"}
WRITER = {
    "COALESCE_READONLY_MODE": "false",
    "PLUMBLINE_WRITE_TOKENS": TOKEN,
    "PLUMBLINE_WRITE_TARGETS": "workspace:*, environment:*",
}
# A started run never ends by itself, so the sandbox does not execute its SQL.
ENDLESS_MS = 86_400_000


class Project:
    def __init__(self, name: str, accounts: Sandbox, folder: Path) -> None:
        self.name, self.sandbox = name, accounts
        self._folder, self._numbers = folder, itertools.count(1)
        indexed = self._settings(folder / "indexed")
        below = self.call(indexed, "get_lineage", node=SOURCE, direction="downstream", depth=1)
        # The one that has rows, and differs in the workspace.
        self.node: str = min(child["node"] for child in below["nodes"]).split(".")[1]
        self.node_id: str = self.call(indexed, "get_node", node=self.node)["id"]
        self.failed_run: int = self.call(indexed, "list_runs", status="failed")["runs"][0]["id"]

    def _settings(self, store: Path) -> Settings:
        return {**self.sandbox.settings, **PIPELINE, **WRITER, "PLUMBLINE_STORE": str(store)}

    @contextmanager
    def new_store(self, with_index: bool = True) -> Iterator[Settings]:
        with tempfile.TemporaryDirectory(dir=self._folder) as store:
            if with_index:
                index = "records/index"
                shutil.copytree(
                    self._folder / "indexed" / index, Path(store) / index, copy_function=os.link
                )
            yield self._settings(Path(store))

    def call(self, settings: Settings, tool: str, **arguments: object) -> Any:
        """A call that is not measured."""
        return one_call(settings, tool, arguments)

    def unique(self, prefix: str) -> str:
        return f"{prefix}_{next(self._numbers)}"

    def definition(self) -> Any:
        return self.sandbox.api(
            "GET", f"/api/v1/workspaces/{WORKSPACE_ID}/nodes/{self.node_id}"
        ).json()

    def add_node(self) -> str:
        node = {"nodeType": "Stage", "predecessorNodeIDs": [self.node_id]}
        added = self.sandbox.api("POST", f"/api/v1/workspaces/{WORKSPACE_ID}/nodes", node)
        return str(added.json()["id"])

    def start_run(self) -> int:
        order = {
            "runDetails": {"environmentID": PRODUCTION_ID},
            "userCredentials": {
                "snowflakeAuthType": "Basic",
                "snowflakeUsername": PIPELINE["SNOWFLAKE_USERNAME"],
                "snowflakePassword": PIPELINE["SNOWFLAKE_PASSWORD"],
            },
        }
        return int(self.sandbox.api("POST", "/scheduler/startRun", order).json()["runCounter"])

    def cancel_runs(self) -> None:
        self.sandbox.api("POST", "/scheduler/cancelRun", {"environmentID": PRODUCTION_ID})


@contextmanager
def project(name: str) -> Iterator[Project]:
    count, shape = PROJECTS[name]
    world = ("--nodes", str(count), "--shape", shape, "--run-ms", str(ENDLESS_MS))
    with (
        sandbox(*world) as accounts,
        tempfile.TemporaryDirectory() as folder,
    ):
        yield Project(name, accounts, Path(folder))
