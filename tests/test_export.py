"""A snapshot saved from a terminal."""

import hashlib
import json

from harness import cli


def test_a_folder_appears_whole_or_not_at_all(demo_sandbox, store, tmp_path):
    here = tmp_path / "here"
    here.mkdir()

    def export(*arguments):
        return cli.run({**demo_sandbox.settings, **store}, "export", *arguments, folder=here)

    assert export("nodes", "saved", "--environment", "NOWHERE").returncode == 1
    assert list(here.iterdir()) == []

    assert export("nodes", "saved").returncode == 0
    assert "exists already" in export("runs", "saved").stderr
    [file] = json.loads((here / "saved/manifest.json").read_text())["files"]
    lines = (here / "saved" / file["name"]).read_bytes()
    assert hashlib.sha256(lines).hexdigest() == file["sha256"]
    assert len({json.loads(line)["name"] for line in lines.splitlines()}) == 25
