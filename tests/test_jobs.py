"""Slow work becomes a job, through `plumbline serve` and through the functions."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from harness import rpc, web
from harness.clients import Http, connect
from harness.deployment import ENDLESS_MS, KINDS, wait_until_all_cancelled
from harness.edge import edge
from harness.processes import wait_for
from harness.store_proxy import on_writing
from harness.workspace import FUNCTIONS, WORKER

each_kind = pytest.mark.parametrize("kind", KINDS)

SHORT_WAIT = {"PLUMBLINE_WAIT_SECONDS": "1"}
BROKEN_STORES = {
    "down": lambda *_: "drop",
    "hanging": lambda *_: "hold",
    "read-only": on_writing(b"", "refuse"),
}


def handed_over(server):
    """A busy machine can make the store miss a handover, which the answer says: so call again."""
    result = server.call("investigate_failure")
    return None if "did not answer in time" in rpc.text(result) else rpc.structured(result)


@each_kind
def test_a_slow_warehouse_gives_the_same_diagnosis_and_runs_nothing_twice(deploy, fast, kind):
    server = deploy(kind, 2200, {"PLUMBLINE_WAIT_SECONDS": "2"})

    running = wait_for("a handover", lambda: handed_over(server))
    answer = rpc.structured(server.follow(running["result_id"]))

    assert (running["status"], running.get("cite")) == ("running", None)
    assert answer["result_id"] == running["result_id"]
    fast.assert_equalled(answer, server.warehouse)


@each_kind
def test_fifty_callers_get_one_result(deploy, fast, kind):
    server = deploy(kind, 500)
    result_id = server.submit()

    fast.assert_equalled(server.follow_together(result_id, 50), server.warehouse)


def test_a_job_delivered_again_runs_once(deploy, fast):
    server = deploy("functions", 500)
    for _ in range(3):
        server.emulator.start(WORKER)
    event = {"result_id": server.submit()}

    with ThreadPoolExecutor() as pool:
        while_running = list(pool.map(server.emulator.invoke, [WORKER] * 3, [event] * 3))
    answer = rpc.structured(server.follow(**event))
    afterwards = server.emulator.invoke(WORKER, event)

    assert {reply.status for reply in [*while_running, afterwards]} == {200}
    assert server.records(**event, kind="attempt") == ["attempt/1"]
    assert rpc.structured(server.follow(**event)) == answer
    fast.assert_equalled(answer, server.warehouse)


@each_kind
def test_cancelling_stops_the_statements_and_the_worker(deploy, kind):
    server = deploy(kind, ENDLESS_MS)
    result_id = server.submit()
    wait_for("a statement", server.warehouse.statements)

    cancelled = server.call("fetch_result", result_id=result_id, cancel=True)

    assert "cancelled by reader-1" in rpc.text(cancelled)
    server.worker.wait_for("its end", lambda: '"message":"job"' in "".join(server.worker.stderr))
    wait_until_all_cancelled(server.warehouse)
    assert "cancelled by reader-1" in rpc.text(server.follow(result_id))


class RefusingLambda(web.Handler):
    def do_POST(self):
        self.read_body()
        self.reply(403, b"{}", {"X-Amzn-ErrorType": "AccessDeniedException"})


@each_kind
def test_a_worker_that_cannot_be_invoked_is_named(deploy, kind):
    with web.serving(RefusingLambda) as url:
        changes = {"PLUMBLINE_WORKER_FUNCTION": WORKER, "AWS_ENDPOINT_URL_LAMBDA": url}
        server = deploy(kind, changes=changes)

        result = server.call("submit_investigation")
        # A refusal that comes late looks like a lost delivery, and fails the job a minute later.
        if not result["isError"]:
            result = server.follow(rpc.structured(result)["result_id"])

    assert result["isError"]
    assert "PLUMBLINE_WORKER_FUNCTION" in rpc.text(result)


@each_kind
@pytest.mark.parametrize("fault", BROKEN_STORES)
def test_a_broken_store_gives_an_answer_with_no_citation(deploy, kind, fault):
    server = deploy(kind, changes={"PLUMBLINE_WAIT_SECONDS": "4"})
    server.store.rule = BROKEN_STORES[fault]

    answer = rpc.structured(server.call("query", sql="SELECT 1"))

    assert (answer["rows"], answer.get("result_id"), answer.get("cite")) == ([["1"]], None, None)
    assert "PLUMBLINE_STORE" in answer["not_stored"]


@each_kind
@pytest.mark.parametrize("fault", BROKEN_STORES)
def test_a_broken_store_stops_slow_work_and_gives_no_id(deploy, kind, fault):
    server = deploy(kind, ENDLESS_MS, SHORT_WAIT)
    server.store.rule = BROKEN_STORES[fault]

    result = server.call("query", sql="SELECT 1")

    assert result["isError"]
    assert "PLUMBLINE_STORE" in rpc.text(result)
    assert "result_id" not in rpc.text(result)
    wait_until_all_cancelled(server.warehouse)


@each_kind
def test_a_write_whose_reply_is_lost_is_recognised(deploy, fast, kind):
    server = deploy(kind)
    written = set()

    def lose_each_first_reply(method, request):
        path = request.partition(b"{")[0]
        is_first = method == "PUT" and path not in written
        written.update([path] if is_first else [])
        return "lose" if is_first else "pass"

    server.store.rule = lose_each_first_reply
    result_id = server.submit()

    fast.assert_equalled(rpc.structured(server.follow(result_id)), server.warehouse)
    assert server.records(result_id, "attempt") == ["attempt/1"]


@pytest.mark.parametrize("fate", ["refuse", "hold"])
def test_a_fetch_outlasts_a_fault_in_reading_progress(deploy, fate):
    server = deploy("serve", 500, {"PLUMBLINE_WAIT_SECONDS": "4" if fate == "hold" else "60"})
    result_id = server.submit()
    wait_for("a statement", server.warehouse.statements)
    server.store.rule = lambda _, request: fate if b"/restart/" in request else "pass"

    assert rpc.structured(server.follow(result_id))["status"] == "complete"


def test_a_heartbeat_that_hangs_is_followed_by_another(deploy):
    server = deploy("serve", ENDLESS_MS)
    beats = []

    def hold_the_first_beat(method, request):
        if method != "PUT" or b"/progress/1" not in request:
            return "pass"
        beats.append(request)
        return "hold" if len(beats) == 1 else "pass"

    server.store.rule = hold_the_first_beat
    server.submit()
    wait_for("a second beat", lambda: beats[1:])

    # The same bytes would be the S3 client's own retry, which comes too late to keep the job.
    assert beats[1] != beats[0]


def test_the_workers_log_is_json_and_holds_no_data(deploy):
    server = deploy("functions", 2200, {"PLUMBLINE_WAIT_SECONDS": "2"})

    def failing_job():
        result = server.call("query", sql="SELECT 'marked-value'::NUMBER")
        return result.get("structuredContent", {}).get("result_id")

    result_id = wait_for("a handover", failing_job)

    assert "marked-value" in rpc.text(server.follow(result_id))
    server.worker.wait_for("its line", lambda: result_id in "".join(server.worker.stderr))
    lines = [json.loads(line) for line in server.worker.stderr + server.worker.stdout]
    assert (lines[-1]["tool"], lines[-1]["outcome"]) == ("query", "sql_failed")
    assert "marked-value" not in json.dumps(lines)


@pytest.fixture
def public_url():
    """Through the edge, which sends tasks and resources to another function than calls."""
    with ExitStack() as running:

        def of(server):
            if not server.emulator:
                return server.url
            origins = {name: server.emulator.function_url(name) for name in FUNCTIONS}
            return running.enter_context(edge(origins, server.resources.template)).url + "/mcp"

        yield of


@each_kind
def test_the_typescript_client_follows_and_cancels_tasks(deploy, public_url, fast, kind):
    server = deploy(kind)
    submit = {"name": "submit_investigation", "arguments": {}}

    with connect("typescript-2-tasks", Http(public_url(server), server.token)) as ask:
        task = {"taskId": ask("tasks/call", submit)["task"]["taskId"]}
        ended = ask("tasks/wait", task)
        assert ended["status"] == "completed"
        fast.assert_equalled(rpc.structured(ended["result"]), server.warehouse)

        server.warehouse.add_fault(path="/statements/", method="GET", kind={"delay": ENDLESS_MS})
        task = {"taskId": ask("tasks/call", submit)["task"]["taskId"]}
        assert ask("tasks/get", task)["status"] == "working"
        ask("tasks/cancel", task)
        assert ask("tasks/wait", task)["status"] == "cancelled"


@each_kind
def test_old_and_new_clients_read_a_result_as_a_resource(deploy, public_url, kind):
    server = deploy(kind)
    answer = rpc.structured(server.follow(server.submit()))
    address = Http(public_url(server), server.token)

    for flavour in ("typescript-1", "python-new"):
        with connect(flavour, address) as ask:
            read = ask("resources/read", {"uri": f"plumbline://results/{answer['result_id']}"})
            # The link's host is the one that each request came by.
            resource = json.loads(read["contents"][0]["text"])
            assert {**resource, "page_url": answer["page_url"]} == answer
