"""Every kind of page in headless Chromium, made by the real tools."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

import pytest
from playwright.sync_api import Browser, Page

from harness import browser, cli, demo, rpc, sandbox
from harness.processes import Process
from harness.small_project import SmallProject
from harness.stack import Stack
from harness.workspace import binary

TOKEN = "page-reader-token"
MARKUP = "</td><script>alert(1)</script><img src=x onerror=alert(1)>"
SIDES = {"base": "SHOP.PROD", "current": "SHOP.DEV"}
ORDERS = {**SIDES, "table": "ORDERS"}


def order(number: int, changed: bool) -> str:
    """In DEV, a tenth of the orders cost more, two have another status and two a new note."""
    amount = 20 + (number * 37) % 60 + (number * 11) % 45 + 35 * (changed and number % 10 == 0)
    status = ["SHIPPED", "SHIPPED", "PAID", "SHIPPED", "OPEN", "PAID", "RETURNED"][number % 7]
    status = "ON_HOLD" if changed and number in (4, 11) else status
    note = {2: "'NULL'", 3: "''"}.get(number, "NULL") if changed else "NULL"
    return f"({number}, {amount}.50, '{status}', {note})"


def shop() -> Iterator[str]:
    yield "CREATE DATABASE SHOP"
    for schema, numbers in (("PROD", range(1, 121)), ("DEV", range(2, 124))):
        changed = schema == "DEV"
        columns = f"ID NUMBER, AMOUNT NUMBER({10 + 2 * changed},2), STATUS VARCHAR, NOTE VARCHAR"
        rows = ", ".join(order(number, changed) for number in numbers)
        yield f"CREATE SCHEMA SHOP.{schema}"
        yield f"CREATE TABLE SHOP.{schema}.ORDERS ({columns})"
        yield f"INSERT INTO SHOP.{schema}.ORDERS VALUES {rows}"


@dataclass
class Server:
    url: str
    sandbox: sandbox.Sandbox

    def call(self, tool: str, **arguments: object) -> Any:
        return rpc.call(self.url, TOKEN, tool, **arguments)

    def show(self, page: Page, tool: str, **arguments: object) -> Any:
        answer = self.call(tool, **arguments)
        browser.sign_in(page, answer["page_url"], TOKEN)
        return answer


@pytest.fixture
def page(chromium: Browser) -> Iterator[Page]:
    with browser.tab(chromium) as tab:
        yield tab


@pytest.fixture(scope="module")
def server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Server]:
    own = {
        "PLUMBLINE_STORE": str(tmp_path_factory.mktemp("store")),
        "PLUMBLINE_READ_TOKENS": f"on-call:{TOKEN}",
    }
    with sandbox.sandbox() as accounts, cli.serve({**accounts.settings, **own}) as url:
        accounts.load(shop())
        yield Server(url, accounts)


def rows_of(page: Page, selector: str = "table") -> list[list[str]]:
    rows = page.locator(selector).first.locator("tbody tr").all()
    return [[cell.strip() for cell in row.locator("td").all_text_contents()] for row in rows]


def tiles(page: Page) -> dict[str, str]:
    labels, figures = (page.locator(f".tiles {tag}").all_inner_texts() for tag in ("dt", "dd"))
    return dict(zip(labels, figures, strict=True))


def sizes(page: Page, selector: str, side: str) -> list[float]:
    script = f"bars => bars.map(bar => bar.getBoundingClientRect().{side})"
    return list(page.locator(selector).evaluate_all(script))


def assert_lineage_is_legible(page: Page) -> None:
    script = """nodes => nodes.map(node => [...node.querySelectorAll('rect, text')].map(part => {
        const {left, right, top, bottom} = part.getBoundingClientRect();
        return {left, right, top, bottom};
    }))"""
    nodes = page.locator(".node").evaluate_all(script)
    assert nodes
    for box, *labels in nodes:
        assert all(label["right"] <= box["right"] for label in labels)
    for (a, *_), (b, *_) in combinations(nodes, 2):
        side_by_side = a["right"] < b["left"] or b["right"] < a["left"]
        assert side_by_side or a["bottom"] < b["top"] or b["bottom"] < a["top"]


def test_the_demo_leads_to_a_page(page: Page) -> None:
    with Process([binary("plumbline"), "demo", "--serve", "--port", "0"]) as running:
        how = re.compile(r"Open (\S+)\n  Sign in with (\S+)")
        url, token = running.wait_for(
            "a link", lambda: how.search("\n".join(running.stdout))
        ).groups()
        browser.sign_in(page, url, token)

        assert page.locator(".node.failed .name").all_text_contents() == ["FCT_SHIPMENTS"]


def test_a_browser_signs_in_once_and_can_sign_out(server: Server, page: Page) -> None:
    first, second = (server.call("query", sql=f"SELECT 'row {n}'")["page_url"] for n in (1, 2))
    browser.sign_in(page, first, "a guess")
    assert page.get_by_role("alert").inner_text() == "This token is not accepted."
    assert "row 1" not in page.content()
    browser.review(page, "sign-in")

    browser.sign_in(page, first, TOKEN)
    assert rows_of(page) == [["row 1"]]
    assert page.evaluate("document.cookie") == ""
    assert page.context.cookies(server.url) == []
    page.goto(second)
    assert rows_of(page) == [["row 2"]]

    with page.expect_navigation():
        page.get_by_role("button", name="Sign out").click()
    assert page.locator("h1").inner_text() == "Sign in"


def test_pages_work_through_the_deployed_functions(deployed: Stack, page: Page) -> None:
    diagnosis = rpc.call(deployed.url, deployed.token, "investigate_failure")
    assert diagnosis["page_url"] == f"{deployed.edge.url}/results/{diagnosis['result_id']}"

    browser.sign_in(page, diagnosis["page_url"], deployed.token)

    assert page.locator(".node.blocked").count() == 4
    assert deployed.edge.routed[-1].function == "tools-call"


def test_a_diagnosis(server: Server, page: Page) -> None:
    diagnosis = server.show(page, "investigate_failure", run_id=824)

    assert page.locator(".lead").inner_text() == diagnosis["summary"]
    blocked = page.locator(".node.blocked title").all_text_contents()
    assert sorted(blocked) == sorted(diagnosis["failures"][0]["blocked"]["nodes"])
    assert_lineage_is_legible(page)
    browser.review(page, "diagnosis")

    with page.expect_navigation():
        page.get_by_role("link", name="Open the query").nth(1).click()
    assert rows_of(page)[0] == ["90121", "N/A"]
    browser.review(page, "query")


def test_a_large_lineage_is_cut_and_says_so(page: Page, store: dict[str, str]) -> None:
    with (
        sandbox.sandbox("--nodes", "600") as accounts,
        cli.serve({**accounts.settings, **store, "PLUMBLINE_READ_TOKENS": TOKEN}) as url,
    ):
        Server(url, accounts).show(page, "investigate_failure")

        assert page.locator(".node").count() == 36
        assert "Not drawn" in page.locator("figcaption").inner_text()
        assert_lineage_is_legible(page)
        browser.review(page, "diagnosis-large")


def test_health_and_a_failed_call(server: Server, page: Page) -> None:
    health = server.show(page, "get_environment_health", environment="PROD")
    assert page.locator(".lead").inner_text() == health["summary"]
    assert "NIGHTLY" in page.locator(".card").inner_text()
    browser.review(page, "health")

    failed = rpc.result(rpc.post(server.url, TOKEN, rpc.tool_call("query", sql="SELECT NOPE")))
    page.goto(rpc.text(failed).split("page_url: ")[1].split()[0])
    assert page.locator("h1 .badge").inner_text() == "No result"
    browser.review(page, "failed")


def test_warehouse_text_and_markdown_stay_text(server: Server, page: Page) -> None:
    query = server.show(page, "query", sql=f"SELECT '{MARKUP}' AS \"{MARKUP}\"")
    assert rows_of(page) == [[MARKUP]]

    markdown = (
        f"{MARKUP}\n\nSee {query['cite']} {MARKUP} [a](javascript:alert(1)) ![b](/b.png)\n\n"
        f"<style>body {{ display: none }}</style>\n\n| right |\n|--:|\n| {'w' * 400} |"
    )
    page.goto(server.call("publish_report", title=MARKUP, markdown=markdown)["page_url"])
    assert page.locator("h1").inner_text() == MARKUP
    assert page.locator("body script, body img, body style").count() == 0
    assert page.locator(".prose a").all_inner_texts() == ["1"]
    browser.review(page, "markup")


def test_row_counts(server: Server, page: Page) -> None:
    answer = server.show(page, "row_count_diff", base="PROD", current="DEV", select="{ name: * }")

    counted = {row[0]: [int(n.replace(",", "")) for n in row[2:4]] for row in rows_of(page)}
    assert counted == {one["table"]: [one["base"], one["current"]] for one in answer["tables"]}
    browser.review(page, "row_count_diff")
    page.locator("summary").last.click()
    assert "COUNT(" in page.locator("pre").last.inner_text()


def test_a_schema(server: Server, page: Page) -> None:
    server.show(page, "schema_diff", **ORDERS)

    changes = [row[1:] for row in rows_of(page)]
    assert changes == [["AMOUNT", "Type changed", "NUMBER(10,2)", "NUMBER(12,2)"]]
    browser.review(page, "schema_diff")


def test_a_profile(server: Server, page: Page) -> None:
    answer = server.show(page, "profile_diff", **ORDERS)

    differing = sum(len(column.get("differs", [])) for column in answer["columns"])
    assert page.locator("td.differs").count() == 2 * differing > 0
    browser.review(page, "profile_diff")


def test_values(server: Server, page: Page) -> None:
    server.show(page, "value_diff", **ORDERS, primary_key=["ID"], max_rows=8)

    assert [tiles(page)[name] for name in ("Added", "Removed", "Changed")] == ["3", "1", "16"]
    notes = page.locator("tr", has_text="NOTE").filter(has=page.locator(".null"))
    assert notes.locator("q").all_text_contents() == ["NULL", ""]
    assert "8 of the 20" in page.locator(".panel").last.inner_text()
    browser.review(page, "value_diff")


def test_a_query_without_a_key(server: Server, page: Page) -> None:
    sql = "SELECT STATUS FROM SHOP.{}.ORDERS"
    server.show(page, "query_diff", sql=sql.format("DEV"), base_sql=sql.format("PROD"))

    assert ["0", "2", "ON_HOLD"] in rows_of(page)
    browser.review(page, "query_diff")


def test_paired_bars_are_to_scale(server: Server, page: Page) -> None:
    values = server.show(page, "top_k_diff", **ORDERS, column="STATUS")["values"]

    counts = [value[side] for value in values for side in ("base", "current")]
    widths = sizes(page, ".bars rect", "width")
    assert [round(width / max(widths) * max(counts)) for width in widths] == counts
    browser.review(page, "top_k_diff")


def test_a_histogram_is_to_scale(server: Server, page: Page) -> None:
    bins = server.show(page, "histogram_diff", **ORDERS, column="AMOUNT")["bins"]

    counts = [one[side] for one in bins for side in ("base", "current")]
    heights = sizes(page, ".histogram rect", "height")
    assert [round(height / max(heights) * max(counts)) for height in heights] == counts
    browser.review(page, "histogram_diff")


def test_edited_nodes(page: Page, store: dict[str, str], tmp_path: Path) -> None:
    for name, columns in (("old", "NET = ORDERS.NET * 10; NOTE"), ("new", "NET = ORDERS.NET * 1")):
        project = SmallProject(tmp_path / name).source("ORDERS", "ID; NET; NOTE", "")
        project.table("STG_ORDERS", f"ID; {columns}", "FROM @ORDERS")
        project.table("FCT_ORDERS", "ID; NET; NOTE", "FROM @STG_ORDERS")
    own = {**store, "PLUMBLINE_READ_TOKENS": TOKEN, "COALESCE_REPO_PATH": str(tmp_path / "new")}
    with (
        sandbox.sandbox("--project", str(tmp_path / "old")) as accounts,
        cli.serve({**accounts.settings, **own}) as url,
    ):
        Server(url, accounts).show(page, "compare_nodes", base="PROD", current="git:")

        assert "- ORDERS.NET * 10" in page.locator(".removed").all_inner_texts()
        assert "+ ORDERS.NET * 1" in page.locator(".added").all_inner_texts()
        assert "L.STG_ORDERS.NOTE" in page.locator(".panel.bad").inner_text()
        browser.review(page, "compare_nodes")


def test_a_validation(server: Server, page: Page) -> None:
    answer = server.show(page, "validate_change", base="PROD", current="DEV")

    assert page.locator(".lead").inner_text() == answer["summary"]
    browser.review(page, "validate_change")


def test_a_running_job_reloads_into_its_answer(server: Server, page: Page) -> None:
    server.show(page, "query", sql="SELECT 1")
    run = demo.RUN_THAT_HOLDS_THE_SECRET
    server.sandbox.add_fault(path=f"/runs/{run}/results", times=2, kind={"delay": 6000})

    page.goto(server.call("submit_investigation", run_id=run)["page_url"])
    assert page.locator("h1 .badge").inner_text() == "Still running"

    page.locator(".node.failed").wait_for()
    assert page.locator("h1 .badge").inner_text() == "Failed"
    assert demo.SECRET_PARAMETER not in page.content()


def test_a_check_that_checked_nothing_shows_no_figure(server: Server, page: Page) -> None:
    server.show(page, "value_diff", **SIDES, table="MISSING", primary_key=["ID"])

    assert page.locator("h1 .badge").inner_text() == "Not checked"
    assert page.locator(".good, table, .tiles div").count() == 0
    browser.review(page, "not_checked")


def test_a_report_leads_to_its_evidence_and_back(server: Server, page: Page) -> None:
    values = server.call("value_diff", **ORDERS, primary_key=["ID"])["cite"]
    schema = server.call("schema_diff", **ORDERS)["cite"]
    counts = server.call("row_count_diff", **ORDERS, filter="ID BETWEEN 2 AND 120")["cite"]
    markdown = (
        f"The change adds freight to `AMOUNT`. It alters **16 orders** {values}.\n\n"
        f"## What to look at\n\n- `AMOUNT` is now `NUMBER(12,2)` {schema}.\n"
        f"- No order that both sides loaded was lost {counts}.\n\n"
        "| Column | Why it changed |\n|---|---|\n| `AMOUNT` | Freight |\n| `STATUS` | New holds |"
    )
    server.show(page, "publish_report", title="Add freight to order amounts", markdown=markdown)

    verdicts = ["1 · different", "2 · different", "3 · same in the filtered rows"]
    assert page.locator(".cite").all_inner_texts() == verdicts
    assert "ID BETWEEN 2 AND 120" in rows_of(page, "section table")[2][3]
    browser.review(page, "report")
    with page.expect_navigation():
        page.locator(".cite").first.click()
    assert tiles(page)["Changed"] == "16"
    with page.expect_navigation():
        page.get_by_role("link", name="The report that cites this").click()
    assert page.locator("h1").inner_text() == "Add freight to order amounts"
