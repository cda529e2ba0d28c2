"""The few measures that have a goal: each a median, and beside the peer if there is one."""

import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial

from benchmark.cases import below_source
from benchmark.measure import Figures, timed
from benchmark.project import Project
from benchmark.ways import Function, Server, Stdio, serve

ROUNDS = 7
Medians = dict[str, float]


def medians(one_round: Callable[[], Medians]) -> Medians:
    rounds = [one_round() for _ in range(ROUNDS)]
    return {name: statistics.median(one[name] for one in rounds) for name in rounds[0]}


def start_ms(start: Callable[[], Server]) -> Medians:
    started = time.perf_counter()
    with start() as server:
        server.tools()
        return {"start to the first tool list, ms": (time.perf_counter() - started) * 1000}


def named(what: str, figures: Figures) -> Medians:
    return {
        f"{what}, wall ms": figures.wall_ms,
        f"{what}, CPU ms": figures.cpu_ms,
        f"{what}, peak MiB": figures.peak_mib,
    }


def run_results(project: Project, start: Callable[[], Server]) -> Medians:
    with start() as server:
        server.tools()
        figures, _ = timed(project, server, "get_run_results", {"run_id": str(project.failed_run)})
    return named("get_run_results", figures)


def lineage(project: Project) -> Medians:
    found: Medians = {}
    with project.new_store(with_index=False) as settings:
        for calls in (["lineage, building the index"], ["lineage, new process", "lineage, warm"]):
            with serve(settings) as server:
                server.tools()
                for what in calls:
                    found |= named(what, timed(project, server, "get_lineage", below_source())[0])
    return found


def lines(project: Project, peer: str | None, functions: list[str]) -> Iterator[str]:
    with project.new_store(with_index=False) as settings:

        def compared(start: Callable[[], Server]) -> Medians:
            return medians(lambda: start_ms(start) | run_results(project, start))

        ours, theirs = compared(partial(serve, settings)), {}
        if peer:
            account = {
                "COALESCE_BASE_URL": settings["COALESCE_BASE_URL"] + "/api",
                "COALESCE_API_TOKEN": settings["COALESCE_ACCESS_TOKEN"],
            }
            theirs = compared(partial(Stdio, [peer], account))
        for function in functions:
            start = partial(Function, function, settings)
            ours |= {f"{function}: {k}": v for k, v in medians(partial(start_ms, start)).items()}
    for name, value in (ours | medians(partial(lineage, project))).items():
        other = theirs.get(name)
        beside = f"   peer {other:7.1f}, {other / value:5.1f} times ours" if other else ""
        yield f"{name:48}{value:8.1f}{beside}"
