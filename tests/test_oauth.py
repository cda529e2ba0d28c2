"""The official clients and a browser sign in through a local issuer. Token checks are in Rust."""

import json
from contextlib import closing

import pytest

from harness import aws, browser, cli, demo, rpc, web
from harness.clients import NEW, SigningIn, connect
from harness.issuer import AUDIENCE, PERSON, SECRETS, issuer
from harness.stack import stack

QUERY = {"name": "query", "arguments": {"sql": demo.COUNT_BAD_SOURCE_ROWS}}


def query(flavour, server):
    with connect(flavour, server) as ask:
        answer = rpc.structured(ask("tools/call", QUERY))
    assert answer["rows"] == demo.BAD_SOURCE_ROWS
    return answer


@pytest.fixture(scope="module")
def deployed(moto, demo_sandbox):
    """The functions behind the edge, with OAuth and no token of their own."""
    with issuer() as provider:
        resources = aws.Resources(moto, OAuthIssuer=provider.url, OAuthAudience=AUDIENCE)
        pages = {
            "PLUMBLINE_OAUTH_CLIENT_ID": "pages",
            "PLUMBLINE_OAUTH_CLIENT_SECRET": SECRETS["pages"],
        }
        resources.fill_secret("AccessSecret", pages)
        resources.fill_upstream_secret(demo_sandbox.settings)
        with stack(resources) as running:
            yield running, provider


@pytest.mark.parametrize(
    ("flavour", "path"),
    [
        ("typescript-1", "/mcp/stream"),
        ("typescript-2-new", "/mcp"),
        ("python-new", "/mcp"),
        ("python-old", "/mcp/stream"),
    ],
)
def test_a_client_finds_the_issuer_registers_and_signs_in(deployed, flavour, path):
    running, provider = deployed
    provider.asked.clear()
    # The 401 for this one is a function's, whose challenge Lambda renames.
    provider.next_token_is_expired = flavour in NEW

    query(flavour, SigningIn(running.edge.url + path))

    [asked] = provider.asked
    assert (asked["resource"], asked["scope"]) == (running.edge.url + path, "plumbline.read")


@pytest.mark.parametrize("flavour", ["typescript-1", *NEW])
def test_a_registered_client_signs_in_to_an_issuer_like_entra_and_renews_its_token(
    demo_sandbox, store, flavour
):
    with (
        issuer(is_like_entra=True) as provider,
        cli.serve({**demo_sandbox.settings, **store, **provider.settings}) as url,
    ):
        provider.next_token_is_expired = True
        query(flavour, SigningIn(url, "agent", issuer=url.removesuffix("/mcp")))

    assert [asked["scope"] for asked in provider.asked] == [f"{url}/plumbline.read"]
    assert provider.grant_types == ["authorization_code", "refresh_token"]


def test_a_person_with_no_token_opens_the_page_that_their_agent_links_to(deployed, chromium):
    link = query("python-new", SigningIn(deployed[0].url))["page_url"]

    with browser.tab(chromium) as page:
        assert page.goto(link).status == 401
        browser.review(page, "sign-in-with-oauth")
        page.get_by_role("link", name="Sign in with 127.0.0.1").click()
        page.get_by_text(f"oauth:{PERSON}").wait_for()

        assert page.url == link
        assert str(demo.BAD_SOURCE_ROWS[0][0]) in page.inner_text("table")
        assert [cookie["name"] for cookie in page.context.cookies()] == ["plumbline_pages"]
        page.get_by_role("button", name="Sign out").click()
        page.get_by_role("heading", name="Sign in").wait_for()


def test_a_client_in_a_browser_reads_the_challenge_and_calls(store, chromium):
    class Blank(web.Handler):
        def do_GET(self):
            self.reply(200)

    script = """async ([url, body]) => {
        const headers = {"Content-Type": "application/json", "MCP-Protocol-Version": "2025-11-25"};
        const post = (more) => fetch(url, {method: "POST", body, headers: {...headers, ...more}});
        const challenge = (await post({})).headers.get("WWW-Authenticate");
        const metadata = await fetch(challenge.match(/resource_metadata="(.*?)"/)[1], {headers});
        return [await metadata.json(), await (await post({Authorization: "Bearer abc"})).json()];
    }"""
    with (
        issuer() as provider,
        cli.serve({**store, **provider.settings, "PLUMBLINE_READ_TOKENS": "abc"}) as url,
        web.serving(Blank) as application,
        closing(chromium.new_page()) as page,
    ):
        page.goto(application)
        metadata, listed = page.evaluate(script, [url, json.dumps(rpc.request("tools/list"))])

    assert metadata["authorization_servers"] == [provider.url]
    assert "query" in [tool["name"] for tool in listed["result"]["tools"]]
