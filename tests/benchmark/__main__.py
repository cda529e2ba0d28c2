"""Times every tool through each way in, on generated projects. docs/speed.md has the method."""

import argparse
import json
import os
import time
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from benchmark import goals, report
from benchmark.cases import READS, WRITES, Case, require_a_case_for_each
from benchmark.measure import round_trips, steps
from benchmark.project import PROJECTS, Project, project
from benchmark.ways import WAYS, serve
from harness.workspace import prefer_release_build

# A shape changes the work of a tool, and not that of the way in.
WAYS_FOR_SHAPES = ["serve"]
FUNCTIONS = ["tools-call", "stream"]


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmark", description=__doc__)
    tools = sorted({case.tool for case in READS + WRITES})
    parser.add_argument("--peer", help="the path of coalesce-mcp-server, to time beside ours")
    parser.add_argument("--projects", nargs="+", choices=PROJECTS, default=list(PROJECTS))
    parser.add_argument("--ways", nargs="+", choices=WAYS, help="default: all; serve for a shape")
    parser.add_argument("--tools", nargs="*", choices=tools, default=tools, metavar="TOOL")
    parser.add_argument("--no-goals", action="store_true", help="leave out the medians")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also save the tools' figures")
    return parser.parse_args()


def rows_of(running: Project, case: Case, ways: list[str]) -> Iterator[report.Row]:
    for way in ways:
        trips = round_trips(running, case) if way == "serve" else {}
        for step, figures in steps(running, way, case, again=way == "serve"):
            yield report.Row(running.name, way, case.label, step, figures, trips.get(step))


def main() -> None:
    chosen, rows, started = options(), [], time.monotonic()
    prefer_release_build()
    # Writes come last, so that every read sees the project as it was made.
    cases = [case for case in READS + WRITES if case.tool in chosen.tools]
    for name in chosen.projects:
        ways = chosen.ways or (list(WAYS) if name.isdigit() else WAYS_FOR_SHAPES)
        print(f"\nProject {name}, at a load of {os.getloadavg()[0]:.1f}", flush=True)
        with project(name) as running:
            with running.new_store() as settings, serve(settings) as server:
                require_a_case_for_each(server.tools())
            if name == report.LARGER and not chosen.no_goals:
                functions = [way for way in ways if way in FUNCTIONS]
                print(*goals.lines(running, chosen.peer, functions), "", sep="\n")
            print(report.HEADING)
            for case in cases:
                for row in rows_of(running, case, ways):
                    rows.append(row)
                    print(report.line(row), flush=True)
    if {report.SMALLER, report.LARGER} <= set(chosen.projects):
        print(*report.growth(rows), sep="\n")
    if chosen.json:
        chosen.json.write_text(json.dumps([asdict(row) for row in rows]))
    print(f"\nDone in {time.monotonic() - started:.0f} s.")


if __name__ == "__main__":
    main()
