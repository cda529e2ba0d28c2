"""The steps that the stack's outputs give a new user."""

import json
import shlex

import pytest

from harness import rpc
from harness.aws import Resources
from harness.processes import Process, wait_for
from harness.sandbox import sandbox
from harness.stack import stack
from harness.workspace import binary


@pytest.mark.parametrize(
    ("parameters", "faults"),
    [({}, []), ({"SubnetIds": "subnet-1"}, ["address.stream"])],
    ids=["default", "buffered"],
)
def test_doctor_on_a_new_stack(moto, demo_sandbox, store, parameters, faults):
    resources = Resources(moto, **parameters)
    resources.fill_upstream_secret(demo_sandbox.settings)

    with stack(resources) as deployed:
        typed = resources.template.outputs["Step3Check"].replace("TOKEN", deployed.token)
        program, *arguments = typed.replace("https://plumbline.example/mcp", deployed.url).split()
        assert deployed.url in arguments
        with Process([binary(program), *arguments, "--json"], store) as doctor:
            doctor.wait()

    checks = {check["name"]: check for check in json.loads("".join(doctor.stdout))["checks"]}
    assert [name for name, check in checks.items() if check["state"] == "fault"] == faults
    for name in ("refusal", "challenge", "notification", "coalesce", "snowflake"):
        assert checks[f"address.{name}"]["state"] == "ok"


def test_the_outputs_check_of_the_secrets_sees_them_and_not_the_shell(moto, demo_sandbox, store):
    resources = Resources(moto)
    resources.fill_upstream_secret(demo_sandbox.settings)
    *assignments, program, command = shlex.split(resources.template.outputs["CheckSettings"])
    on_moto = {"AWS_ENDPOINT_URL": moto, "AWS_REGION": "us-east-1"}
    settings = {**dict(it.split("=", 1) for it in assignments), **store, **on_moto}

    def states(**exported):
        with Process([binary(program), command, "--json"], {**settings, **exported}) as doctor:
            doctor.wait()
        return {it["name"]: it["state"] for it in json.loads("".join(doctor.stdout))["checks"]}

    clean = states()
    assert (clean["settings.values"], clean["coalesce.token"]) == ("ok", "ok")
    assert "snowflake.read_only" in clean
    assert states(COALESCE_ACCESS_TOKEN="left-over")["settings.values"] == "fault"


def test_a_writer_starts_a_run_with_the_secret_that_only_the_worker_reads(moto):
    resources = Resources(moto, ReadOnlyMode="false", WriteTargets="PROD")
    tokens = {"PLUMBLINE_READ_TOKENS": "read-token", "PLUMBLINE_WRITE_TOKENS": "write-token"}
    identity = {"SNOWFLAKE_USERNAME": "LOADER", "SNOWFLAKE_PASSWORD": "pipeline-password"}
    resources.fill_secret("AccessSecret", tokens)
    resources.fill_secret("PipelineSecret", identity)
    run = {"environment": "PROD", "job": "NIGHTLY"}

    with sandbox() as upstream:
        resources.fill_upstream_secret({**upstream.settings, "SNOWFLAKE_ROLE": "ETL_ROLE"})
        with stack(resources) as deployed:

            def listed_for(token):
                reply = rpc.post(deployed.direct("tools-list"), token, rpc.request("tools/list"))
                return {tool["name"] for tool in rpc.result(reply)["tools"]}

            def credentials_sent():
                starts = (it for it in upstream.requests() if it["path"].endswith("/startRun"))
                return [start["body"]["userCredentials"] for start in starts]

            assert "start_run" in listed_for("write-token") - listed_for("read-token")
            preview = rpc.call(deployed.url, "write-token", "start_run", **run)
            assert "ETL_ROLE" in json.dumps(preview)
            run["confirmation_token"] = preview["confirmation_token"]
            rpc.call(deployed.url, "write-token", "start_run", **run)
            [sent] = wait_for("the run's start", credentials_sent)

    assert (sent["snowflakePassword"], sent["snowflakeRole"]) == ("pipeline-password", "ETL_ROLE")
