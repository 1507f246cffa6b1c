"""A real `sam build` for arm64, and its function under qemu. It takes minutes, so only scripts/test-arm64 runs it."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from conftest import ROOT, ScriptedClaude
from function import running, sample_tables

SAMPLE = (ROOT / "examples/shop.toml").read_text()
CHANGED = SAMPLE.replace("starts in April", "starts in July")
# Where Debian's libc6-arm64-cross puts the loader and the C library.
ARM64_LIBRARIES = "/usr/aarch64-linux-gnu"


def sam_build(folder: Path, config: str | None) -> subprocess.CompletedProcess[str]:
    """Builds into `folder/build`. With no config, SAM packs the project's own or else the sample's."""
    env = {name: value for name, value in os.environ.items() if not name.startswith(("AWS_", "DYNASK_"))}
    env["AWS_EC2_METADATA_DISABLED"] = "true"
    if config is not None:
        (folder / "config.toml").write_text(config)
        env["DYNASK_CONFIG"] = str(folder / "config.toml")
    command = ["sam", "build", "--region", "us-east-1", "--build-dir", str(folder / "build")]
    return subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, check=False)


def last_compiled() -> float:
    target = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"))
    return max(path.stat().st_mtime for path in target.glob("aarch64-unknown-linux-gnu/release/deps/*dynask-*"))


@pytest.fixture(scope="module")
def built(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("sam")
    build = sam_build(folder, CHANGED)
    assert build.returncode == 0, build.stdout + build.stderr
    return folder / "build"


def test_the_function_answers_with_the_layers_config(
    built: Path, binary: Path, claude: ScriptedClaude, tmp_path: Path
) -> None:
    bootstrap = built / "Function/bootstrap"
    assert (built / "SyncFunction/bootstrap").read_bytes() == bootstrap.read_bytes()
    claude.will_call("aggregate_products", {"where": "category = 'Tea'"})
    claude.will_say("There are 5 teas.")
    # qemu refuses a binary of any other architecture.
    command = [shutil.which("qemu-aarch64") or "qemu-aarch64", "-L", ARM64_LIBRARIES, str(bootstrap)]
    config = {"DYNASK_CONFIG": str(built / "Config/dynask.toml")}
    with (
        sample_tables(binary, tmp_path) as tables,
        running(command, tmp_path, tables | claude.environment | config) as function,
    ):
        reply = json.loads(function.invoke({"question": "How many teas do we sell?"}).payload)
    assert (reply["status"], reply["evidence"][0]["result"]["rows"]) == ("complete", [[5]])
    assert "starts in July" in json.dumps(claude.requests[0]["system"])


@pytest.mark.parametrize("config", [SAMPLE + "# Changed.\n", None], ids=["changed", "none"])
def test_another_config_compiles_nothing(built: Path, config: str | None, tmp_path: Path) -> None:
    before = last_compiled()
    build = sam_build(tmp_path, config)
    assert build.returncode == 0, build.stdout + build.stderr
    assert last_compiled() == before
    own = ROOT / "dynask.toml"
    assert (tmp_path / "build/Config/dynask.toml").read_text() == (
        config or (own.read_text() if own.exists() else SAMPLE)
    )


def test_a_broken_config_fails_the_build(built: Path, tmp_path: Path) -> None:
    build = sam_build(tmp_path, SAMPLE.replace("sum(total)", "sum(totl)"))
    assert build.returncode != 0
    assert "Did you mean total?" in build.stdout + build.stderr
