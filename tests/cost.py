"""Counts what one investigation uses, on the functions, for docs/cost.md."""

import json
import time
from collections import Counter

from harness import aws, offline, rpc
from harness.deployment import deployment
from harness.sandbox import sandbox
from harness.store_proxy import Fate

COALESCE_LATENCY_MS = 300
STATEMENT_MS = (1_000, 20_000)


def measure(moto: str, statement_ms: int) -> Counter[str]:
    """On a new stack, so nothing is cached."""
    used: Counter[str] = Counter()

    def count(method: str, request: bytes) -> Fate:
        used[f"S3 {method}s"] += 1
        used["bytes stored"] += len(request) if method == "PUT" else 0
        return "pass"

    with (
        sandbox("--latency-ms", str(COALESCE_LATENCY_MS)) as coalesce,
        deployment("functions", moto, coalesce, statement_ms) as server,
    ):
        assert server.emulator
        server.store.rule = count
        call, started = rpc.tool_call("investigate_failure"), time.monotonic()
        while True:
            reply = rpc.post(server.url, server.token, call)
            used.update({"tool calls": 1, "bytes sent": len(reply.body)})
            answer = rpc.structured(rpc.result(reply))
            if answer["status"] == "complete":
                break
            call = rpc.tool_call("fetch_result", result_id=answer["result_id"])
        used["seconds"] = round(time.monotonic() - started)
        used["Coalesce requests"] = len(coalesce.requests())
        used["statements"] = len(server.warehouse.statements())
        logs = (line for it in server.emulator.functions.values() for line in it.stderr)
        used["bytes logged"] = sum(map(len, logs))
    return used


if __name__ == "__main__":
    offline.confine_this_process()
    with aws.moto() as endpoint:
        for statement_ms in STATEMENT_MS:
            print(json.dumps({"statement ms": statement_ms, **measure(endpoint, statement_ms)}))
