"""Snowflake's SQL API over fakesnow, which by itself speaks only the drivers' protocol.

Statements reach fakesnow exactly as they were sent.
"""

import json
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qs, urlsplit

from snowflake.connector.constants import FIELD_ID_TO_NAME

from harness import jsonv2, web
from harness.warehouse import Table, Warehouse

STATEMENTS = "/api/v2/statements"
TOKEN = "fakesnow-token"

# DuckDB's refusals of a value, and how Snowflake's message for each begins.
REFUSALS = {
    r"Could not convert string ['\"](.*?)['\"] to BOOL": "Boolean value",
    r"Could not convert string ['\"](.*?)['\"] to": "Numeric value",
    r'date field (?:value out of range|format): "(.*?)"': "Date",
    r'timestamp field (?:value out of range|format): "(.*?)"': "Timestamp",
}

Answer = tuple[int, dict[str, Any]]


@dataclass
class SqlApi:
    warehouse: Warehouse
    url: str = ""
    statements: list[str] = field(default_factory=list)
    # A test that expects a statement to fail takes it off this list.
    errors: list[str] = field(default_factory=list)
    _answers: dict[str, Answer] = field(default_factory=dict)

    @property
    def settings(self) -> dict[str, str]:
        return {"SNOWFLAKE_ACCOUNT_URL": self.url, "SNOWFLAKE_TOKEN": TOKEN}

    def submit(self, request: dict[str, Any], asynchronous: bool) -> Answer:
        handle = str(uuid.uuid4())
        links = {"statementHandle": handle, "statementStatusUrl": f"{STATEMENTS}/{handle}"}
        status, body = self._execute(request)
        self._answers[handle] = status, {**body, **links}
        if asynchronous:
            return 202, {"code": "333334", "message": "Asynchronous execution.", **links}
        return self._answers[handle]

    def poll(self, handle: str) -> Answer:
        unknown = {"code": "000709", "sqlState": "02000", "message": f"{handle} not found"}
        return self._answers.get(handle, (422, unknown))

    def _execute(self, request: dict[str, Any]) -> Answer:
        statement = request["statement"]
        self.statements.append(statement)
        bindings = request.get("bindings") or {}
        try:
            ordered = [bindings[str(position + 1)] for position in range(len(bindings))]
            values = [jsonv2.decode_binding(bound["type"], bound["value"]) for bound in ordered]
            database, schema = request.get("database"), request.get("schema")
            table = self.warehouse.run(statement, values, database, schema)
        except Exception as error:  # fakesnow lets sqlglot's and DuckDB's own errors through.
            if refusal := as_snowflake_refusal(error):
                return 422, {"code": "100038", "sqlState": "22018", "message": refusal}
            self.errors.append(f"{statement}\n-- {error}")
            return 422, {
                "code": f"{max(getattr(error, 'errno', 0), 0) or 603:06}",
                "sqlState": getattr(error, "sqlstate", None) or "XX000",
                "message": getattr(error, "raw_msg", None) or str(error),
            }
        parameters = {name.lower(): value for name, value in request.get("parameters", {}).items()}
        return 200, _result_set(table, int(parameters.get("rows_per_resultset", 0)) or None)


def as_snowflake_refusal(error: Exception) -> str | None:
    """Snowflake's words for a value that did not convert. The SQL is not at fault there."""
    for pattern, opening in REFUSALS.items():
        if found := re.search(pattern, str(error)):
            return f"{opening} '{found[1]}' is not recognized"
    return None


def _result_set(table: Table, most_rows: int | None) -> dict[str, Any]:
    data = [[jsonv2.encode(cell) for cell in row] for row in table.rows[:most_rows]]
    row_type = [
        {
            "name": column.name,
            "type": FIELD_ID_TO_NAME[column.type_code].lower(),
            "precision": column.precision,
            "scale": column.scale,
            "length": column.internal_size,
            "nullable": column.is_nullable,
        }
        for column in table.columns
    ]
    return {
        "code": "090001",
        "sqlState": "00000",
        "message": "Statement executed successfully.",
        "resultSetMetaData": {
            "numRows": len(data),
            "format": "jsonv2",
            "rowType": row_type,
            "partitionInfo": [{"rowCount": len(data), "uncompressedSize": len(json.dumps(data))}],
        },
        "data": data,
    }


@contextmanager
def sql_api(warehouse: Warehouse) -> Iterator[SqlApi]:
    """Serves the warehouse. Fails on leaving if a statement failed that no test expected to."""
    api = SqlApi(warehouse)

    class Endpoint(web.Handler):
        def route(self) -> Answer:
            body, address = self.read_body(), urlsplit(self.path)
            parent, _, handle = address.path.rpartition("/")
            if self.headers["Authorization"] != f"Bearer {TOKEN}":
                return 401, {"code": "390303", "message": "Invalid access token."}
            if self.command == "POST" and address.path == STATEMENTS:
                return api.submit(
                    json.loads(body), parse_qs(address.query).get("async") == ["true"]
                )
            if self.command == "GET" and parent == STATEMENTS:
                return api.poll(handle)
            return 404, {"code": "390404", "message": "The shim has no such route."}

        def answer(self) -> None:
            self.reply_json(*self.route())

        do_GET = do_POST = answer

    with web.serving(Endpoint) as api.url:
        yield api
    assert not api.errors, "Statements failed on fakesnow:\n\n" + "\n\n".join(api.errors)
