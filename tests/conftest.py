import os
from contextlib import ExitStack
from pathlib import Path

import pytest

from harness import offline

# Before the imports below, so that what they do on loading is confined too.
offline.confine_this_process()
pytest.register_assert_rewrite(
    "harness.demo", "harness.deployment", "harness.fast_diagnosis", "harness.rpc"
)

from harness import (
    aws,
    browser,
    deployment,
    fast_diagnosis,
    rpc,
    sandbox,
    sql_api,
    stack,
    warehouse,
)


@pytest.fixture(scope="session")
def demo_sandbox():
    """Shared, so a test that changes a sandbox starts its own."""
    with sandbox.sandbox() as running:
        yield running


@pytest.fixture(scope="session")
def moto():
    with aws.moto() as endpoint:
        yield endpoint


@pytest.fixture
def resources(moto):
    return aws.Resources(moto)


@pytest.fixture
def deployed(resources, demo_sandbox):
    """A new stack, set up for the demo. Every token is in Secrets Manager."""
    resources.fill_upstream_secret(demo_sandbox.settings)
    with stack.stack(resources) as running:
        yield running


@pytest.fixture
def deploy(moto, demo_sandbox):
    """Starts `plumbline serve` or the functions, for a test of jobs."""
    with ExitStack() as running:
        yield lambda kind, statement_ms=0, changes=None: running.enter_context(
            deployment.deployment(kind, moto, demo_sandbox, statement_ms, changes)
        )


@pytest.fixture(scope="session")
def fast(moto, demo_sandbox):
    with deployment.deployment("serve", moto, demo_sandbox) as server:
        answer = rpc.structured(server.call("investigate_failure"))
        statements = fast_diagnosis.runs_of_each_statement(server.warehouse, answer["result_id"])
    return fast_diagnosis.FastDiagnosis(answer, statements)


@pytest.fixture
def store(tmp_path):
    """The setting that keeps results out of the developer's data folder."""
    return {"PLUMBLINE_STORE": str(tmp_path / "store")}


@pytest.fixture
def fakesnow():
    with sql_api.sql_api(warehouse.Warehouse()) as api:
        yield api


@pytest.fixture(scope="module")
def chromium():
    """Ended with its file, since Playwright keeps an event loop that other tests would meet."""
    with browser.chromium() as running:
        yield running


@pytest.fixture(scope="session")
def jira_folder():
    inputs = os.environ.get("PLUMBLINE_TEST_INPUTS")
    if not inputs:
        pytest.skip("PLUMBLINE_TEST_INPUTS is not set")
    return Path(inputs) / "projects/jira"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Under xdist, tests that share a module's fixture go to one worker, so it is built once."""
    for item in items:
        fixtures = item._fixtureinfo.name2fixturedefs.values()
        if any(definitions[-1].scope == "module" for definitions in fixtures):
            item.add_marker(pytest.mark.xdist_group(item.path.stem))
