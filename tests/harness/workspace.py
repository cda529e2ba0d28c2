"""Where the project's files and built binaries are."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TESTS = ROOT / "tests"
# The functions that have a URL.
FUNCTIONS = ("tools-list", "tools-call", "stream")
WORKER = "worker"
DIGEST = "digest"


def binary(name: str) -> str:
    profile = os.environ.get("BUILD_PROFILE", "debug")
    path = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / profile / name
    if not path.exists():
        flag = " --release" if profile == "release" else ""
        raise FileNotFoundError(f"{path} is missing. Run `cargo build --workspace{flag}`.")
    return str(path)


def prefer_release_build() -> None:
    """For a measurement, unless BUILD_PROFILE says otherwise."""
    os.environ.setdefault("BUILD_PROFILE", "release")


def read_env_file(path: Path) -> dict[str, str]:
    lines = (line for line in path.read_text().splitlines() if line and not line.startswith("#"))
    return dict(line.split("=", 1) for line in lines)
