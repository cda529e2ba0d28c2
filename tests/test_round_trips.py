"""With a stored index and no warehouse, a diagnosis waits for few replies one after another."""

import pytest

from harness import cli
from harness.sandbox import sandbox

LATENCY_MS = 500
MOST_IN_SEQUENCE = 8


@pytest.mark.parametrize(
    ("world", "question"),
    [
        ((), {}),
        ((), {"job": "NIGHTLY"}),
        (("--nodes", "1500"), {}),
        (("--nodes", "1500"), {"job": "NIGHTLY"}),
    ],
    ids=["25-nodes", "25-nodes-job", "1500-nodes", "1500-nodes-job"],
)
def test_at_most_eight_round_trips(store, world, question):
    with sandbox(*world) as running:
        settings = {name: it for name, it in running.settings.items() if "SNOWFLAKE" not in name}
        settings |= {**store, "PLUMBLINE_WAIT_SECONDS": "60"}
        cli.call(settings, "search_nodes", query="*", environment="PROD", limit=1)
        running.set_latency(LATENCY_MS)
        running.take_tally()

        diagnosis = cli.call(settings, "investigate_failure", **question)
        trips = running.take_tally()["in_sequence"]

    print(f"{trips} round trips in sequence")
    assert diagnosis["failures"][0]["blocked"]["count"] > 0
    assert trips <= MOST_IN_SEQUENCE
