"""Each limit just under and far over, in a new `plumbline serve` with a function's memory.

docs/resilience.md has the method and the figures.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from urllib.parse import urlsplit

from harness import cli, rpc, sandbox, web
from harness.flood import MEGABYTE, Flood
from harness.workspace import prefer_release_build

TOKEN = "limits-test-token"
MEMORY_MB = 1024
DIGITS = "(SELECT column1 AS N FROM VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9))"


@dataclass
class Case:
    name: str
    body: bytes
    # A part of the reply.
    expected: str
    coalesce: Flood | None = None
    statement_seconds: int = 0


def call(tool: str, **arguments: object) -> bytes:
    return json.dumps(rpc.tool_call(tool, **arguments)).encode()


def ping(padding: int = 0, depth: int = 1) -> bytes:
    nested = b"[" * depth + b"]" * depth
    start = b'{"jsonrpc":"2.0","id":1,"method":"ping","params":{"_meta":{"x":'
    return start + nested + b"}}}" + b" " * padding


def query(sql: str) -> bytes:
    return call("query", sql=sql, max_rows=10_000)


def rows(powers_of_ten: int, cell: str = "1") -> bytes:
    return query(f"SELECT {cell} FROM " + ", ".join(f"{DIGITS} T{n}" for n in range(powers_of_ten)))


def select(selector: str) -> bytes:
    return call("compare_nodes", base="PROD", current="DEV", select=selector)


def quick_cases() -> Iterator[Case]:
    done, term = '"status":"complete"', "{ name: FCT_ORDERS }"
    yield Case("nothing", ping(), '"result"')
    yield Case("a query of one row", query("SELECT 1"), done)
    yield Case("request of 0.99 MB", ping(padding=990_000), '"result"')
    yield Case("request of 200 MB", ping(padding=200 * MEGABYTE), "413")
    yield Case("JSON 120 deep", ping(depth=117), '"result"')
    yield Case("JSON 400,000 deep", ping(depth=400_000), "400")
    yield Case("SQL of 255 KB", query("SELECT 1 WHERE 1 IN (1" + ", 1234567" * 29_000 + ")"), done)
    yield Case("SQL of 900 KB", query("SELECT 1" + ",1" * 450_000), "262144")
    # The guard passes these two. What the sandbox makes of them is not Plumbline's limit.
    yield Case("SQL in 60 brackets", query("SELECT " + "(" * 60 + "1" + ")" * 60), "Snowflake")
    yield Case("1+1+… of 990", query("SELECT 1" + "+1" * 990), "Snowflake")
    yield Case(
        "SQL in 100,000 brackets", query("SELECT " + "(" * 100_000 + "1" + ")" * 100_000), "64"
    )
    yield Case("1+1+… of 130,000", query("SELECT 1" + "+1" * 130_000), "1000")
    yield Case("selector of 255 KB", select(" OR ".join([term] * 10_800)), done)
    yield Case("selector of 900 KB", select(" OR ".join([term] * 38_000)), "256 KB")
    yield Case("selector 32 deep", select("(" * 32 + term + ")" * 32), done)
    yield Case("selector 100,000 deep", select("(" * 100_000 + term + ")" * 100_000), "32 deep")
    yield Case("10,000 rows", rows(4), "10000 rows.")
    yield Case("10,000,000 rows", rows(7), "there are more")
    yield Case("rows of 15 MB", rows(3, f"'{'x' * 15_700}'"), "1000 rows.")
    yield Case("rows of 200 MB", rows(3, f"'{'x' * 210_000}'"), "there are more")
    results, lineage = (
        call("get_run_results", run_id=1),
        call("get_lineage", node="N0", direction="downstream"),
    )
    yield Case("reply of 250 MB", results, '"succeeded":32000', Flood(results_mb=250))
    yield Case("reply of 100 GB", results, "256 MB", Flood(results_mb=100_000))
    yield Case("the same, gzipped", results, "256 MB", Flood(results_mb=100_000, gzip=True))
    yield Case(
        "the same, as an error", results, "403", Flood(results_mb=100_000, results_status=403)
    )
    yield Case("50,000 nodes", lineage, '"count":49999', Flood(nodes=50_000))
    yield Case("10,000,000 nodes", lineage, "50000 nodes", Flood(nodes=10_000_000))


def slow_cases() -> Iterator[Case]:
    yield Case("statement of 290 s", query("SELECT 1"), "1 row.", statement_seconds=290)
    yield Case("statement of an hour", query("SELECT 1"), "5 minutes", statement_seconds=3600)
    lineage = call("get_lineage", node="N0", direction="downstream")
    yield Case("job of 12 minutes", lineage, '"count":1199', Flood(nodes=1200, seconds_a_page=120))
    yield Case("job of 8 hours", lineage, "still listing", Flood(nodes=50_000, seconds_a_page=120))


def answer(url: str, body: bytes) -> str:
    """The status and the body of the last reply. The server may refuse before it has read all."""
    connection = HTTPConnection(urlsplit(url).netloc)
    headers = {
        "Authorization": f"Bearer {TOKEN}",
        "Content-Type": "application/json",
        "Accept": "application/json",
    }
    with suppress(ConnectionError):
        connection.request("POST", "/mcp", body, headers)
    reply = connection.getresponse()
    text = reply.read().decode()
    if '"status":"running"' in text:
        result_id = json.loads(text)["result"]["structuredContent"]["result_id"]
        return answer(url, call("fetch_result", result_id=result_id))
    return f"{reply.status} {text}"


def passes(case: Case, demo: Mapping[str, str]) -> bool:
    with ExitStack() as stack:
        settings = dict(demo)
        if case.statement_seconds:
            slow = sandbox.sandbox("--statement-ms", str(case.statement_seconds * 1000))
            settings = stack.enter_context(slow).settings
        if case.coalesce:
            settings["COALESCE_BASE_URL"] = stack.enter_context(
                web.serving(case.coalesce.handler())
            )
        store = stack.enter_context(tempfile.TemporaryDirectory())
        settings |= {"PLUMBLINE_STORE": store, "PLUMBLINE_READ_TOKENS": TOKEN}
        server, url = stack.enter_context(cli.server(settings))
        server.cap_memory(MEMORY_MB * MEGABYTE)
        started = time.monotonic()
        try:
            reply, peak = answer(url, case.body), server.memory_mib("VmHWM")
        except OSError as error:
            reply, peak = f"no reply ({type(error).__name__}) {server.stderr[-1:]}", 0
        verdict = "ok" if case.expected in reply else f"WRONG: {reply[:400]}"
        print(
            f"{case.name:26} {time.monotonic() - started:7.2f} s {peak:5.0f} MiB  {verdict}",
            flush=True,
        )
        return verdict == "ok"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", default="", help="only the cases whose name has this")
    parser.add_argument("--slow", action="store_true", help="the limits on time: 14 minutes")
    options = parser.parse_args()
    prefer_release_build()
    cases = [
        it for it in (slow_cases() if options.slow else quick_cases()) if options.part in it.name
    ]
    with sandbox.sandbox() as demo, ThreadPoolExecutor(4 if options.slow else 1) as pool:
        passed = list(pool.map(lambda case: passes(case, demo.settings), cases))
    raise SystemExit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
