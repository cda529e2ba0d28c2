"""Each node of Coalesce's two published projects, rendered as SQL and planned again."""

import pytest

from harness import rpc
from harness.project import Project
from harness.scene import scene


@pytest.mark.parametrize("name", ["jira", "salesforce"])
def test_planning_a_nodes_sql_gives_back_its_columns_and_dependencies(name, jira_folder, store):
    project = Project(jira_folder.parent / name)
    built = [node for node in project.nodes if not project.is_source(node)]
    refused = {}
    settings = {**store, "COALESCE_MCP_AUTO_CACHE_MAX_BYTES": "1000000"}
    with scene(project.folder, settings) as served:
        for node in built:
            result = served.result("plan_pipeline", sql=project.select(node), target_name="AGAIN")
            if result["isError"] or not result["structuredContent"]["ready"]:
                refused[node] = result.get("structuredContent", {}).get(
                    "open_questions"
                ) or rpc.text(result)
                continue
            planned = result["structuredContent"]["nodes"]
            read = {parent for it in planned for parent in it["depends_on"]}

            assert [it["name"] for it in planned[-1]["columns"]] == list(project.columns(node))
            assert read - {it["node"] for it in planned} == set(project.parents(node)), node

    print(f"{len(built) - len(refused)} of {len(built)} nodes come back. Refused: {refused}")
    assert len(refused) <= 0.05 * len(built)
