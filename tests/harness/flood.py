"""A Coalesce whose replies are as large, as many or as slow as a test of limits needs."""

import json
import time
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, repeat
from urllib.parse import parse_qs, urlsplit

from harness import web

MEGABYTE = 1 << 20
RUN = {"id": 1, "runStatus": "completed", "runDetails": {"environmentID": "1"}}


@dataclass
class Flood:
    results_mb: int = 0
    results_status: int = 200
    gzip: bool = False
    nodes: int = 0
    seconds_a_page: float = 0

    def results(self) -> Iterator[bytes]:
        def node(number: int) -> bytes:
            stage = {"name": "Insert", "success": True, "sql": "x" * (MEGABYTE // 128 - 120)}
            result = {"nodeID": str(number), "runState": "complete", "queryResults": [stage]}
            return b"," * (number > 0) + json.dumps(result).encode()

        return chain([b'{"data":['], map(node, range(self.results_mb * 128)), [b"]}"])

    def page_of_nodes(self, query: dict[str, list[str]]) -> object:
        time.sleep(self.seconds_a_page)
        start = int(query.get("startingFrom", ["0"])[0])
        end = min(start + int(query["limit"][0]), self.nodes)
        return {
            "data": list(map(_node if "detail" in query else _summary, range(start, end))),
            "next": end if end < self.nodes else None,
        }

    def handler(self) -> type[web.Handler]:
        flood = self

        class Coalesce(web.Handler):
            def do_GET(self) -> None:
                address = urlsplit(self.path)
                match address.path.rsplit("/", 1)[1]:
                    case "results":
                        return self.stream(flood.results_status, flood.results(), flood.gzip)
                    case "nodes":
                        body = flood.page_of_nodes(parse_qs(address.query))
                    case "environments":
                        body = {
                            "data": [{"id": "1", "name": "PROD", "deployedCommit": "c"}],
                            "next": None,
                        }
                    case "1":
                        body = RUN
                    case _:
                        body = {"data": [], "next": None}
                self.stream(200, repeat(json.dumps(body).encode(), 1), gzip=False)

            def stream(self, status: int, pieces: Iterator[bytes], gzip: bool) -> None:
                """With no length, so that only counting can find that it is too long."""
                self.send_response(status)
                self.send_header("Connection", "close")
                if gzip:
                    self.send_header("Content-Encoding", "gzip")
                    packer = zlib.compressobj(1, wbits=31)
                    pieces = chain(map(packer.compress, pieces), map(packer.flush, [zlib.Z_FINISH]))
                self.end_headers()
                with suppress(ConnectionError):
                    self.wfile.writelines(pieces)

        return Coalesce


def _summary(number: int) -> dict[str, object]:
    return {"id": str(number), "name": f"N{number}", "locationName": "L", "nodeType": "Stage"}


def _node(number: int) -> object:
    """About 2 KB, and built from the node at half its number."""
    parent = f"N{number // 2}"
    columns = [
        {
            "columnID": f"{number}-{at}",
            "name": f"AMOUNT_{at}",
            "dataType": "NUMBER(18,2)",
            "sources": [
                {
                    "transform": f'COALESCE("{parent}"."AMOUNT_{at}", 0)',
                    "columnReferences": [
                        {"nodeID": str(number // 2), "columnID": f"{number // 2}-{at}"}
                    ],
                }
            ],
        }
        for at in range(8)
    ]
    branch = {
        "join": {"joinCondition": f"FROM {{{{ ref('L', '{parent}') }}}}"},
        "dependencies": [{"locationName": "L", "nodeName": parent}] if number else [],
    }
    metadata = {"columns": columns, "sourceMapping": [branch]}
    return {**_summary(number), "metadata": metadata}
