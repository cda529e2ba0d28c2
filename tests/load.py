"""Many callers at once on `plumbline serve`. docs/resilience.md has the method and the figures."""

import argparse
import itertools
import json
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from harness import cli, rpc, sandbox
from harness.workspace import prefer_release_build

TOKEN = "load-test-token"
RUNS = range(809, 825)
NODES = ["FCT_SHIPMENTS", "FCT_ORDERS", "STG_ORDERS", "DIM_PRODUCT", "DAILY_SALES"]


@dataclass
class Outcome:
    seconds: list[float] = field(default_factory=list)
    wrong: list[str] = field(default_factory=list)
    resident_mib: list[float] = field(default_factory=list)
    peak_concurrency: dict[str, int] = field(default_factory=dict)
    index_builds: int = 0


def question(mark: str, turn: int) -> tuple[str, dict[str, object], list[str], object]:
    """A tool, its arguments, and a place in its answer that must hold this caller's own value."""
    run, node = RUNS[turn % len(RUNS)], NODES[turn // 5 % len(NODES)]
    match turn % 5:
        case _ if turn % 50 == 49:
            return "investigate_failure", {"run_id": 824}, ["run", "id"], 824
        case 0 | 1:
            return "query", {"sql": f"SELECT '{mark}'"}, ["rows"], [[mark]]
        case 2:
            return "get_run_results", {"run_id": run}, ["run", "id"], run
        case 3:
            return "get_job_details", {"run_id": run}, ["run", "id"], run
        case _:
            return "get_lineage", {"node": node, "direction": "upstream"}, ["node"], node


def ask(url: str, mark: str, turn: int) -> None:
    tool, arguments, place, expected = question(mark, turn)
    # Half of the callers take JSON, and half a stream.
    accept = "application/json" + ", text/event-stream" * (turn % 2)
    reply = rpc.post(url, TOKEN, {**rpc.tool_call(tool, **arguments), "id": mark}, Accept=accept)
    assert f'"id":{json.dumps(mark)}'.encode() in reply.body, reply
    answer: Any = rpc.structured(rpc.result(reply))
    while answer["status"] == "running":
        answer = rpc.call(url, TOKEN, "fetch_result", result_id=answer["result_id"])
    for name in place:
        answer = answer[name]
    assert answer == expected or str(answer).endswith(f".{expected}"), (tool, arguments, answer)


def run(callers: int, seconds: float) -> Outcome:
    outcome = Outcome()
    with sandbox.sandbox("--latency-ms", "20") as upstream, tempfile.TemporaryDirectory() as store:
        settings = {**upstream.settings, "PLUMBLINE_STORE": store, "PLUMBLINE_READ_TOKENS": TOKEN}
        with cli.server(settings) as (server, url), ThreadPoolExecutor(callers) as pool:
            end = time.monotonic() + seconds

            def call_until_the_end(caller: int) -> None:
                for turn in itertools.count(caller):
                    started = time.monotonic()
                    try:
                        ask(url, f"caller-{caller}-turn-{turn}", turn)
                    except Exception as error:
                        outcome.wrong.append(repr(error)[:500])
                    outcome.seconds.append(time.monotonic() - started)
                    if time.monotonic() > end:
                        return

            calling = [pool.submit(call_until_the_end, caller) for caller in range(callers)]
            while not all(caller.done() for caller in calling):
                time.sleep(seconds / 12)
                outcome.resident_mib.append(server.memory_mib("VmRSS"))
        outcome.peak_concurrency = upstream.peak_concurrency()
        listings = [
            it for it in upstream.requests() if it["path"].endswith("/environments/1/nodes")
        ]
        outcome.index_builds = sum("detail=true" in listing["query"] for listing in listings)
    return outcome


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--callers", type=int, default=200)
    parser.add_argument("--seconds", type=float, default=60)
    prefer_release_build()
    outcome = run(**vars(parser.parse_args()))
    percentiles = statistics.quantiles(outcome.seconds, n=100)
    print(f"calls: {len(outcome.seconds)}; wrong or failed: {len(outcome.wrong)}")
    print(f"seconds a call: median {percentiles[49]:.2f}, 99th percentile {percentiles[98]:.2f}")
    print("resident MiB over time:", *(f"{mib:.0f}" for mib in outcome.resident_mib))
    print(
        f"most requests at once: {outcome.peak_concurrency}; index builds: {outcome.index_builds}"
    )
    raise SystemExit("\n".join(outcome.wrong[:10]) or 0)


if __name__ == "__main__":
    main()
