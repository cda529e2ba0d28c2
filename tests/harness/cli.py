"""The `plumbline` binary."""

import json
import re
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness.offline import child_environment
from harness.processes import PATIENCE_SECONDS, Process
from harness.workspace import binary


def run(
    settings: Mapping[str, str], *arguments: str, folder: Path | None = None
) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [binary("plumbline"), *arguments],
        env=child_environment(settings),
        cwd=folder,
        capture_output=True,
        text=True,
        timeout=PATIENCE_SECONDS,
    )


def call(settings: Mapping[str, str], tool: str, **arguments: object) -> Any:
    """The structured content of a tool call that must succeed."""
    pairs = (f"{name}={value}" for name, value in arguments.items())
    done = run(settings, "call", tool, *pairs, "--json")
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


@contextmanager
def server(settings: Mapping[str, str]) -> Iterator[tuple[Process, str]]:
    """Serves on a free port, and yields the process and the MCP address."""
    with Process([binary("plumbline"), "serve", "--port", "0"], settings) as process:
        announcement = re.compile(r"Listening on (http://127\.0\.0\.1:\d+/mcp)")
        said = process.wait_for("listening", lambda: announcement.search("\n".join(process.stderr)))
        yield process, said[1]


@contextmanager
def serve(settings: Mapping[str, str]) -> Iterator[str]:
    with server(settings) as (_, url):
        yield url
