"""The benchmark still runs. Nothing here is timed."""

import json
import subprocess
import sys

import pytest

from benchmark.cases import READS, WRITES, require_a_case_for_each
from harness.workspace import TESTS


@pytest.fixture(autouse=True)
def debug_build(monkeypatch):
    monkeypatch.setenv("BUILD_PROFILE", "debug")


def measured(tmp_path, *options):
    saved = tmp_path / "figures.json"
    command = [sys.executable, "-m", "benchmark", "--projects", "67"]
    done = subprocess.run(
        [*command, "--json", saved, *options], cwd=TESTS, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(saved.read_text())


def test_every_case_works(tmp_path):
    rows = measured(tmp_path, "--ways", "cli")

    assert {row["case"] for row in rows} == {case.label for case in READS + WRITES}


def test_every_way_in_is_metered(tmp_path):
    rows = measured(tmp_path, "--tools", "set_job")

    assert [row["way"] for row in rows if row["step"] == "write"] == [
        "serve",
        "cli",
        "tools-call",
        "stream",
    ]
    assert all(figure > 0 for row in rows for figure in row["figures"].values())


def test_a_tool_with_no_case_stops_it():
    with pytest.raises(SystemExit, match="new_tool"):
        require_a_case_for_each(["query", "new_tool"])
