"""One case, measured in a new process."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from benchmark.cases import WRITES, Arguments, Case
from benchmark.project import Project
from benchmark.ways import WAYS, Server, Way

# Enough for requests that are sent together to be in flight together.
LATENCY_MS = 4


@dataclass
class Figures:
    wall_ms: float
    cpu_ms: float
    peak_mib: float
    result_bytes: int
    requests: int
    upstream_bytes: int
    # Too high unless the sandbox has some latency.
    in_sequence: int


def timed(project: Project, way: Way, tool: str, arguments: Arguments) -> tuple[Figures, Any]:
    """A call, followed to its end."""
    project.sandbox.take_tally()
    received, cpu, started = way.received, way.cpu_ms(), time.perf_counter()
    answer = way.call(tool, arguments)
    while answer.get("status") == "running":
        answer = way.call("fetch_result", {"result_id": answer["result_id"]})
    wall_ms, cpu_ms = (time.perf_counter() - started) * 1000, way.cpu_ms() - cpu
    assert answer.get("verdict") != "not_checked", answer["summary"]
    tally = project.sandbox.take_tally()
    upstream = tally["requests"], tally["reply_bytes"], tally["in_sequence"]
    return Figures(wall_ms, cpu_ms, way.peak_mib(), way.received - received, *upstream), answer


def steps(project: Project, way_in: str, case: Case, again: bool) -> Iterator[tuple[str, Figures]]:
    """A read and, if `again`, its repeat; or a write's preview and the write itself."""
    with project.new_store(case.with_index) as settings:
        arguments = case.arguments(project, settings)
        with WAYS[way_in](settings) as way:
            if isinstance(way, Server):
                way.tools()
            first, answer = timed(project, way, case.tool, arguments)
            if case in WRITES:
                assert answer["status"] == "needs_confirmation", answer["summary"]
                confirmed = {**arguments, "confirmation_token": answer["confirmation_token"]}
                yield "preview", first
                yield "write", timed(project, way, case.tool, confirmed)[0]
                project.cancel_runs()
            else:
                yield "first", first
                if again:
                    yield "again", timed(project, way, case.tool, arguments)[0]


def round_trips(project: Project, case: Case) -> dict[str, int]:
    project.sandbox.set_latency(LATENCY_MS)
    trips = {step: figures.in_sequence for step, figures in steps(project, "serve", case, False)}
    project.sandbox.set_latency(0)
    return trips
