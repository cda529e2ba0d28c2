"""Jobs from a terminal, with the store in a folder."""

import json
import signal
import time
from contextlib import ExitStack

import pytest

from harness.deployment import ENDLESS_MS, accounts, wait_until_all_cancelled
from harness.processes import Process, wait_for
from harness.sandbox import sandbox
from harness.workspace import binary

QUERY = ("call", "query", "sql=SELECT 1")


@pytest.fixture
def terminal(demo_sandbox, store):
    """Gives a warehouse of that speed, and a way to start commands on it."""
    with ExitStack() as running:

        def on_warehouse(statement_ms):
            warehouse = running.enter_context(sandbox("--statement-ms", str(statement_ms)))
            settings = {**accounts(demo_sandbox, warehouse), **store, "PLUMBLINE_WAIT_SECONDS": "2"}
            return warehouse, lambda *arguments: running.enter_context(
                Process([binary("plumbline"), *arguments, "--json"], settings)
            )

        yield on_warehouse


def answer(command):
    assert command.wait() == 0, command.stderr
    return json.loads("".join(command.stdout))


def claimed_job(command, folder):
    return command.wait_for("a job", lambda: list(folder.glob("**/attempt/1")))[0].parts[-3]


def test_investigate_follows_its_job_to_the_end(terminal, fast, tmp_path):
    warehouse, run = terminal(2200)

    command = run("investigate")

    # On a busy machine the lineage index is a job too.
    result_id = answer(command)["result_id"]
    assert list(tmp_path.glob(f"**/{result_id}/attempt/1"))
    fast.assert_equalled(answer(command), warehouse)


def test_ctrl_c_cancels_the_job_and_its_statement(terminal, tmp_path):
    warehouse, run = terminal(ENDLESS_MS)
    command = run(*QUERY)
    result_id = claimed_job(command, tmp_path)
    wait_for("the statement", warehouse.statements)

    command.signal(signal.SIGINT)

    assert command.wait() == 1
    wait_until_all_cancelled(warehouse)
    fetch = run("call", "fetch_result", f"result_id={result_id}")
    assert fetch.wait() == 1
    assert "cancelled" in fetch.stderr[0]


def test_looking_at_a_job_from_another_terminal_leaves_it_running(terminal, tmp_path):
    warehouse, run = terminal(ENDLESS_MS)
    fetch = ("call", "fetch_result", f"result_id={claimed_job(run(*QUERY), tmp_path)}")
    follower = run(*fetch)
    # Past its first wait, where it follows the job as the first terminal does.
    time.sleep(3)

    follower.signal(signal.SIGINT)
    follower.wait()

    for spelling in ("no_wait=true", "noWait=1"):
        assert answer(run(*fetch, spelling))["status"] == "running"
    assert not any(statement["cancelled"] for statement in warehouse.statements())
