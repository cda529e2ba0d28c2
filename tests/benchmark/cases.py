"""What each tool is asked."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from benchmark.project import SOURCE, WORKSPACE, Project
from benchmark.ways import Settings

Arguments = Mapping[str, object]


@dataclass(frozen=True)
class Case:
    tool: str
    # It may prepare what the call needs, in the sandbox or in the store that the settings name.
    arguments: Callable[[Project, Settings], Arguments]
    variant: str = ""
    with_index: bool = True

    @property
    def label(self) -> str:
        return f"{self.tool} {self.variant}".strip()


SIDES = {"base": "PROD", "current": WORKSPACE}
IN_WORKSPACE = {"workspace": WORKSPACE}


def of_run(project: Project, _: Settings) -> Arguments:
    return {"run_id": project.failed_run}


def of_table(**more: object) -> Callable[[Project, Settings], Arguments]:
    return lambda project, _: {**SIDES, "table": project.node, **more}


def below_source(*_: object) -> Arguments:
    return {"node": SOURCE, "direction": "downstream"}


def rows_of(project: Project, _: Settings) -> Arguments:
    return {"sql": f"SELECT * FROM {{{{ ref('CLEAN', '{project.node}') }}}}"}


def stored_rows(project: Project, settings: Settings) -> str:
    return str(project.call(settings, "query", **rows_of(project, settings))["result_id"])


def pipeline(project: Project, _: Settings) -> Arguments:
    kept = project.unique("KEPT")
    sql = (
        f"WITH {kept} AS (SELECT ID, LABEL, AMOUNT_1 FROM {project.node} WHERE AMOUNT_1 > 0) "
        f"SELECT LABEL, SUM(AMOUNT_1) AS TOTAL FROM {kept} GROUP BY LABEL"
    )
    return {**IN_WORKSPACE, "sql": sql, "target_name": project.unique("TOTALS"), "location": "MART"}


def planned(project: Project, settings: Settings) -> Arguments:
    plan = project.call(settings, "plan_pipeline", **pipeline(project, settings))
    return {**IN_WORKSPACE, "plan_id": plan["result_id"]}


def new_transform(project: Project, _: Settings) -> Arguments:
    transform = f'''IFF("{SOURCE}"."LABEL" = '{project.unique("x")}', 0, "{SOURCE}"."AMOUNT_2")'''
    columns = [{"name": "AMOUNT_2", "transform": transform}]
    return {**IN_WORKSPACE, "node": project.node, "columns": columns}


def new_definition(project: Project, _: Settings) -> Arguments:
    definition = {**project.definition(), "description": project.unique("Edition")}
    return {**IN_WORKSPACE, "node": project.node, "definition": definition}


def new_node(project: Project, _: Settings) -> Arguments:
    node = {"name": project.unique("NEW"), "node_type": "Stage", "predecessors": [project.node]}
    return {**IN_WORKSPACE, **node}


def new_column_name(project: Project, _: Settings) -> Arguments:
    column = project.definition()["metadata"]["columns"][-1]["name"]
    renamed = {"node": project.node, "column": column, "new_name": project.unique("RENAMED")}
    return {**IN_WORKSPACE, **renamed}


def selection(selector: str) -> Callable[[Project, Settings], Arguments]:
    return lambda project, _: {
        **IN_WORKSPACE,
        "name": project.unique("GROUP"),
        selector: f"{{ name: {project.node} }}+",
    }


READS = [
    Case("investigate_failure", of_run),
    Case("investigate_failure", of_run, "with no index", with_index=False),
    Case("submit_investigation", of_run),
    Case("get_environment_health", lambda *_: {}),
    Case("list_environments", lambda *_: {}),
    Case("list_runs", lambda *_: {}),
    Case("get_job_details", of_run),
    Case("get_run_results", of_run),
    Case("get_run_results", lambda p, s: {**of_run(p, s), "node": p.node}, "of a node"),
    Case("search_nodes", lambda *_: {"query": "COALESCE(RAW_00001.AMOUNT_1"}),
    Case("get_node", lambda p, _: {"node": p.node}),
    Case("get_lineage", below_source),
    Case("get_lineage", below_source, "with no index", with_index=False),
    Case("get_lineage", lambda *_: {**below_source(), "column": "AMOUNT_1"}, "of a column"),
    Case("review_nodes", lambda *_: {}),
    Case("export_snapshot", lambda *_: {"kind": "nodes"}),
    Case("plan_pipeline", pipeline),
    Case("query", rows_of),
    Case("describe_table", lambda p, _: {"table": p.node}),
    Case("compare_nodes", lambda *_: SIDES),
    Case("validate_change", lambda *_: SIDES),
    Case("row_count_diff", of_table()),
    Case("schema_diff", of_table()),
    Case("profile_diff", of_table()),
    Case("value_diff", of_table()),
    Case("query_diff", lambda p, s: {**SIDES, **rows_of(p, s)}),
    Case("top_k_diff", of_table(column="LABEL")),
    Case("histogram_diff", of_table(column="AMOUNT_1")),
    Case(
        "publish_report",
        lambda p, s: {"title": "Rows", "markdown": f"They are {{{{run:{stored_rows(p, s)}}}}}."},
    ),
    Case("fetch_result", lambda p, s: {"result_id": stored_rows(p, s)}),
]
WRITES = [
    Case("edit_node", new_transform),
    Case("set_node", new_definition),
    Case("create_workspace_node", new_node),
    Case("delete_node", lambda p, _: {**IN_WORKSPACE, "node": p.add_node()}),
    Case("create_pipeline_from_plan", planned),
    Case("create_pipeline_from_sql", pipeline),
    Case("propagate_column_change", new_column_name),
    Case("set_job", selection("include")),
    Case("set_subgraph", selection("select")),
    Case("retry_run", of_run),
    Case("start_run", lambda *_: {"environment": "PROD", "job": "NIGHTLY"}),
    Case("cancel_run", lambda p, _: {"run_id": p.start_run()}),
]


def require_a_case_for_each(tools: list[str]) -> None:
    if missing := set(tools) - {case.tool for case in READS + WRITES}:
        raise SystemExit(f"Add a case to benchmark/cases.py for: {', '.join(sorted(missing))}.")
