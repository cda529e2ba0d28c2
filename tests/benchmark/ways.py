"""The ways in to a tool, each with a meter on its processes."""

import base64
import json
import os
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any

from benchmark.runtime_api import runtime_api
from harness import rpc
from harness.emulator import runtime_settings
from harness.offline import child_environment
from harness.workspace import ROOT, WORKER, binary

Settings = Mapping[str, str]

# The one that the files in events/ send.
TOKEN = "local-dev-token"
HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "benchmark", "version": "1"},
}


class Way(ExitStack, ABC):
    """Its processes end with its `with` block."""

    # The bytes of every reply so far.
    received = 0

    @abstractmethod
    def call(self, tool: str, arguments: Mapping[str, object]) -> Any:
        """The structured content of a call that must succeed."""

    @abstractmethod
    def cpu_ms(self) -> float: ...

    @abstractmethod
    def peak_mib(self) -> float: ...


class Server(Way):
    """Processes that stay up and speak MCP."""

    def __init__(self) -> None:
        super().__init__()
        self.processes: list[subprocess.Popen[bytes]] = []

    @abstractmethod
    def ask(self, method: str, params: Mapping[str, object]) -> Any: ...

    def start(self, command: Sequence[str], settings: Settings) -> subprocess.Popen[bytes]:
        environment = child_environment(settings)
        process = subprocess.Popen(
            command, env=environment, stdin=PIPE, stdout=PIPE, stderr=DEVNULL
        )
        self.enter_context(process)
        self.callback(process.kill)
        self.processes.append(process)
        return process

    def tools(self) -> list[str]:
        return [tool["name"] for tool in self.ask("tools/list", {})["tools"]]

    def call(self, tool: str, arguments: Mapping[str, object]) -> Any:
        result = self.ask("tools/call", {"name": tool, "arguments": arguments})
        assert not result.get("isError"), result["content"]
        return result.get("structuredContent", {})

    def cpu_ms(self) -> float:
        # A process's own CPU clock, which also counts threads that have ended.
        return sum(time.clock_gettime((~it.pid << 3) | 2) for it in self.processes) * 1000

    def peak_mib(self) -> float:
        statuses = (Path(f"/proc/{it.pid}/status").read_text() for it in self.processes)
        return max(int(status.split("VmHWM:")[1].split()[0]) for status in statuses) / 1024


class Stdio(Server):
    def __init__(self, command: Sequence[str], settings: Settings) -> None:
        super().__init__()
        self._process = self.start(command, settings)
        self.ask("initialize", HELLO)
        self._send({"jsonrpc": "2.0", "method": "notifications/initialized"})

    def _send(self, message: object) -> None:
        assert self._process.stdin
        self._process.stdin.write(json.dumps(message).encode() + b"\n")
        self._process.stdin.flush()

    def ask(self, method: str, params: Mapping[str, object]) -> Any:
        assert self._process.stdout
        self._send(rpc.request(method, params))
        reply = self._process.stdout.readline()
        self.received += len(reply)
        return json.loads(reply)["result"]


def serve(settings: Settings) -> Stdio:
    return Stdio([binary("plumbline"), "serve", "--stdio"], settings)


class Function(Server):
    """One function behind its URL. As on Lambda, the worker starts when it is first invoked."""

    def __init__(self, name: str, settings: Settings) -> None:
        super().__init__()
        started = set()

        def start(function: str) -> None:
            if function not in started:
                started.add(function)
                own = runtime_settings(function, f"{url}/{function}")
                own |= {"AWS_ENDPOINT_URL_LAMBDA": url, "PLUMBLINE_WORKER_FUNCTION": WORKER}
                self.start([binary(function)], {**settings, **own})

        url, mailboxes = self.enter_context(runtime_api(start))
        self._mailbox, self._streams = mailboxes[name], name == "stream"
        sample = "stream-query.json" if self._streams else "tools-call-query.json"
        self._event = json.loads((ROOT / "events" / sample).read_text())
        start(name)

    def ask(self, method: str, params: Mapping[str, object]) -> Any:
        reply = self._mailbox.invoke(
            {**self._event, "body": json.dumps(rpc.request(method, params))}
        )
        if self._streams:
            # Eight nulls end the status and headers.
            body = reply.partition(bytes(8))[2]
        else:
            wrapped = json.loads(reply)
            body = wrapped["body"].encode()
            body = base64.b64decode(body) if wrapped["isBase64Encoded"] else body
        self.received += len(body)
        events = [line[5:] for line in body.splitlines() if line.startswith(b"data:")]
        return json.loads(events[-1] if events else body)["result"]


class CommandLine(Way):
    """A process for each call."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._program, self._environment = binary("plumbline"), child_environment(settings)
        self._cpu_ms = self._peak_mib = 0.0

    def call(self, tool: str, arguments: Mapping[str, object]) -> Any:
        pairs = [
            f"{name}={value if isinstance(value, str) else json.dumps(value)}"
            for name, value in arguments.items()
        ]
        command = [self._program, "call", tool, *pairs, "--json"]
        with subprocess.Popen(command, env=self._environment, stdout=PIPE, stderr=PIPE) as process:
            assert process.stdout
            assert process.stderr
            printed, complaint = process.stdout.read(), process.stderr.read()
            _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, complaint
        self.received += len(printed)
        self._cpu_ms += (usage.ru_utime + usage.ru_stime) * 1000
        # Linux starts a child's peak at its parent's size, so this is never below Python's own.
        self._peak_mib = max(self._peak_mib, usage.ru_maxrss / 1024)
        return json.loads(printed)

    def cpu_ms(self) -> float:
        return self._cpu_ms

    def peak_mib(self) -> float:
        return self._peak_mib


def one_call(settings: Settings, tool: str, arguments: Mapping[str, object]) -> Any:
    return CommandLine(settings).call(tool, arguments)


WAYS: dict[str, Callable[[Settings], Way]] = {
    "serve": serve,
    "cli": CommandLine,
    "tools-call": partial(Function, "tools-call"),
    "stream": partial(Function, "stream"),
}
