"""The nodes that create_pipeline_from_sql makes give the rows of the SQL, on fakesnow."""

import itertools
import re
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path

import pytest

from harness.built_nodes import Workspace
from harness.project import DATABASE, REF, Project
from harness.scene import scene
from harness.shop import shop
from harness.warehouse import Warehouse

_, *PARTS = re.split(
    r"^-- name: (.*)\n", Path(__file__).with_name("pipeline_queries.sql").read_text(), flags=re.M
)
QUERIES = dict(zip(PARTS[::2], PARTS[1::2], strict=True))
# View has a DISTINCT option, which Stage lacks.
CASES = [(name, "Stage") for name in QUERIES] + [("distinct", "View"), ("mixed unions", "View")]
WORKSPACE = "2"
NUMBERS = itertools.count(1)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    inserts = shop(folder / "project").inserts
    project, warehouse = Project(folder / "project"), Warehouse()
    warehouse.load([*project.definitions(*project.nodes), *inserts])
    settings = {"PLUMBLINE_STORE": str(folder / "store"), "COALESCE_READONLY_MODE": "false"}
    with scene(project.folder, settings) as served:
        yield project, warehouse, served


def nodes_of(served):
    listing = f"/api/v1/workspaces/{WORKSPACE}/nodes?detail=true&limit=500"
    return served.coalesce.api("GET", listing).json()["data"]


def comparable(value):
    """fakesnow divides in floating point, and gives some dates as midnights."""
    if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        return f"{float(value):.9f}"
    if isinstance(value, date) and not isinstance(value, datetime):
        value = datetime.combine(value, time())
    return repr(value)


def rows(table):
    """By column name: fakesnow does not put the columns of USING first, as Snowflake does."""
    names = [column.name for column in table.columns]
    return sorted(sorted(zip(names, map(comparable, row), strict=True)) for row in table.rows)


@pytest.mark.parametrize(("name", "node_type"), CASES)
def test_the_created_nodes_give_the_querys_rows(built, name, node_type):
    project, warehouse, served = built
    sql, target = QUERIES[name], f"RESULT_{next(NUMBERS)}"
    before = {node["id"] for node in nodes_of(served)}
    request = {"workspace": WORKSPACE, "sql": sql, "target_name": target, "node_type": node_type}

    token = served.call("create_pipeline_from_sql", **request)["confirmation_token"]
    done = served.call("create_pipeline_from_sql", **request, confirmation_token=token)

    assert done["status"] == "complete"
    workspace = Workspace(nodes_of(served))
    created = [node for node in workspace.by_id.values() if node["id"] not in before]
    warehouse.load(
        sql for node in workspace.in_order(created) for sql in workspace.statements(node)
    )
    original = REF.sub(lambda ref: project.table(f"{ref[1]}.{ref[2]}"), sql)
    expected = rows(warehouse.run(original, database=DATABASE, schema="L"))
    assert expected
    assert rows(warehouse.run(f"SELECT * FROM {DATABASE}.L.{target}")) == expected
