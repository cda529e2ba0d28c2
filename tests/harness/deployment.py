"""`plumbline serve` and the functions behind one interface, so that a job test runs on both."""

import signal
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from harness import cli, rpc
from harness.aws import Resources
from harness.emulator import Emulator, emulator
from harness.processes import Process, wait_for
from harness.sandbox import Sandbox, sandbox
from harness.store_proxy import StoreProxy, store_proxy
from harness.workspace import FUNCTIONS, WORKER

KINDS = ("serve", "functions")
ENDLESS_MS = 280_000


@dataclass
class Deployment:
    token: str
    warehouse: Sandbox
    store: StoreProxy
    resources: Resources
    emulator: Emulator | None
    # The process that runs jobs, and the address that then takes calls.
    start: Callable[[], tuple[Process, str]]

    def __post_init__(self) -> None:
        self.worker, self.url = self.start()

    def replace_worker(self, ending: signal.Signals = signal.SIGKILL) -> Process:
        """Signals the process that runs jobs, starts another, and returns the old one."""
        old = self.worker
        old.signal(ending)
        if ending == signal.SIGKILL:
            old.wait()
        self.store.mend()
        self.worker, self.url = self.start()
        return old

    def call(self, tool: str, **arguments: object) -> Any:
        """The whole tool result."""
        return rpc.result(rpc.post(self.url, self.token, rpc.tool_call(tool, **arguments)))

    def submit(self) -> str:
        submitted = rpc.structured(self.call("submit_investigation"))
        assert submitted["status"] == "running"
        return str(submitted["result_id"])

    def follow(self, result_id: str) -> Any:
        """The whole tool result that ends a job."""

        def ended() -> Any:
            result = self.call("fetch_result", result_id=result_id)
            is_running = result.get("structuredContent", {}).get("status") == "running"
            return None if is_running else result

        return wait_for("the job's end", ended)

    def follow_together(self, result_id: str, callers: int) -> Any:
        """The one answer that so many callers, fetching at once, all get."""
        with ThreadPoolExecutor(callers) as pool:
            first, *others = pool.map(self.follow, [result_id] * callers)
        assert all(other == first for other in others)
        return rpc.structured(first)

    def records(self, result_id: str, kind: str) -> list[str]:
        names = (key.partition(f"/{result_id}/")[2] for key in self.resources.stored_keys())
        return [name for name in names if name.startswith(kind)]


@contextmanager
def deployment(
    kind: str,
    moto: str,
    coalesce: Sandbox,
    statement_ms: int = 0,
    changes: Mapping[str, str] | None = None,
) -> Iterator[Deployment]:
    """With a bucket and a warehouse of its own. Sharing Coalesce keeps diagnoses comparable."""
    resources = Resources(moto)
    with ExitStack() as running:
        warehouse = running.enter_context(sandbox("--statement-ms", str(statement_ms)))
        store = running.enter_context(store_proxy(moto))
        resources.fill_upstream_secret(accounts(coalesce, warehouse))
        # These tests call the functions with no edge in front.
        own = {"AWS_ENDPOINT_URL_S3": store.url, "PLUMBLINE_EDGE_SECRET": "", **(changes or {})}
        names = (*FUNCTIONS, WORKER) if kind == "functions" else ("stream",)
        settings = {name: {**resources.function_settings(name), **own} for name in names}
        functions = None
        if kind == "functions":
            functions = running.enter_context(emulator(settings.__getitem__, with_worker=False))

        def start() -> tuple[Process, str]:
            if functions:
                return functions.start(WORKER), functions.function_url("stream") + "/mcp"
            in_process = {**settings["stream"], "PLUMBLINE_WORKER_FUNCTION": "", **own}
            return running.enter_context(cli.server(in_process))

        yield Deployment(resources.token, warehouse, store, resources, functions, start)


def accounts(coalesce: Sandbox, warehouse: Sandbox) -> dict[str, str]:
    snowflake = {n: v for n, v in warehouse.settings.items() if n.startswith("SNOWFLAKE_")}
    return {**coalesce.settings, **snowflake}


def wait_until_all_cancelled(warehouse: Sandbox) -> None:
    wait_for("cancels", lambda: all(s["cancelled"] for s in warehouse.statements()))
