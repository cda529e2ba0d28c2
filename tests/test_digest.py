"""The digest through its function and its command. What it says is tested in Rust."""

import json
import re

import pytest

from harness import cli, demo, web
from harness.emulator import emulator
from harness.workspace import DIGEST, ROOT

HOOK_SECRET = "hook-secret-7d1e"


@pytest.fixture
def hook():
    class Hook(web.Handler):
        status = 200

        def do_POST(self):
            Hook.received.append(json.loads(self.read_body()))
            self.reply(Hook.status)

    with web.serving(Hook) as url:
        Hook.received = []
        Hook.settings = {"PLUMBLINE_DIGEST_WEBHOOK_URL": f"{url}/{HOOK_SECRET}"}
        yield Hook


def test_the_scheduled_events_run_through_the_function(resources, demo_sandbox, hook):
    resources.fill_upstream_secret(demo_sandbox.settings)
    resources.fill_secret("DigestSecret", hook.settings)
    emails = resources.subscribe_to_digest()

    with emulator(resources.function_settings, with_worker=False) as functions:
        process = functions.start(DIGEST)

        def fire(schedule):
            event = json.loads((ROOT / f"events/digest-{schedule}.json").read_text())
            return functions.invoke(DIGEST, event).body.decode()

        hook.status = 403
        assert "HTTP 403" in fire("daily")
        hook.status = 200
        assert [fire(name) for name in ["daily", "changes", "changes"]] == ["null"] * 3
        log = "\n".join(process.stderr)

    assert [(news["mode"], news["title"]) for news in hook.received] == [
        ("full", "2 new"),
        ("full", "2 new"),
        ("changes", "2 new"),
    ]
    sent = emails()
    subjects = ["Plumbline: 2 new", "Plumbline: 2 still failing", "Plumbline: 2 new"]
    assert [email["Subject"] for email in sent] == subjects
    assert demo.FAILURE["node"] in sent[0]["Message"]
    assert demo.BAD_VALUE not in json.dumps([sent, hook.received])
    assert "HTTP 403" in log
    # The missed-digest alarm counts these lines: one for each destination of each daily digest.
    counted = resources.template.resources["DailyDigests"]["FilterPattern"]
    wanted = dict(re.findall(r'\$\.(\w+) = "(.*?)"', counted)).items()
    assert sum(wanted <= json.loads(line).items() for line in log.splitlines()) == 4
    assert HOOK_SECRET not in log


def test_the_command_previews_sends_and_fails(demo_sandbox, store, hook):
    settings = {**demo_sandbox.settings, **store, **hook.settings}

    preview = cli.run(settings, "digest", "--dry-run", "--json")
    assert (json.loads(preview.stdout)["title"], hook.received) == ("2 new", [])

    hook.status = 410
    refused = cli.run(settings, "digest")
    assert refused.returncode == 1
    assert "HTTP 410" in refused.stderr
    assert HOOK_SECRET not in refused.stderr

    hook.status = 200
    assert cli.run(settings, "digest").returncode == 0
    assert cli.run({**settings, "COALESCE_ACCESS_TOKEN": "wrong"}, "digest").returncode == 1
    assert [news["title"] for news in hook.received[1:]] == [
        "2 new",
        "Could not check Coalesce, 2 not rechecked",
    ]


def test_the_demo_shows_its_diagnosis_or_its_digest():
    assert f"{demo.FAILURE['node']} failed because" in cli.run({}, "demo").stdout
    assert f"New: {demo.FAILURE['node']} in PROD" in cli.run({}, "demo", "--digest").stdout
