"""From a config to a deploy: what SAM would build, the config's layer, and the command that `check` prints."""

import json
import shlex
import stat
import subprocess
from pathlib import Path

import pytest
from samcli.cli.types import CfnParameterOverridesType
from samcli.commands.deploy.deploy_context import DeployContext
from samcli.lib.build.build_graph import BuildGraph, FunctionBuildDefinition
from samcli.lib.providers.sam_function_provider import SamFunctionProvider
from samcli.lib.providers.sam_stack_provider import SamLocalStackProvider

from conftest import ROOT, clean_environment
from function import running
from stack import OWN_POOL, TABLE, TEMPLATE, Stack, accepted, declared_parameters

SAMPLE = (ROOT / "examples/shop.toml").read_text()


def dataset(name: str, table: str, extra: str = "") -> str:
    return f"""
[datasets.{name}]
table = "{table}"
key = {{ id = "{{id}}" }}
{extra}
fields.id = {{ type = "text" }}
fields.store = {{ type = "text" }}
"""


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(("overrides", "expected"), [({}, "arm64"), ({"Architecture": "x86_64"}, "x86_64")])
def test_sam_compiles_once_for_both_functions(overrides: dict[str, str], expected: str, tmp_path: Path) -> None:
    stacks, _ = SamLocalStackProvider.get_stacks(str(TEMPLATE), parameter_overrides=overrides)
    graph = BuildGraph(str(tmp_path / "build"))
    for f in SamFunctionProvider(stacks).get_all():
        wanted = FunctionBuildDefinition(
            f.runtime, f.codeuri, None, f.packagetype, f.architecture, f.metadata, f.handler
        )
        graph.put_function_build_definition(wanted, f)
    (build,) = graph.get_function_build_definitions()
    assert (build.architecture, len(build.functions)) == (expected, 2)


def test_a_deploy_with_the_released_parameters_still_goes_through() -> None:
    overrides = {"Tables": "Orders", "ScanTables": "Orders"}
    sent = DeployContext.merge_parameters({"Parameters": declared_parameters()}, overrides)
    assert {p["ParameterKey"]: p["ParameterValue"] for p in sent if "ParameterValue" in p} == {"Tables": "Orders"}


class Project:
    """A project's root, in which `cargo run` is the binary that is already built."""

    def __init__(self, folder: Path, binary: Path) -> None:
        self.root = folder / "my project"
        self.root.mkdir()
        (self.root / "examples").symlink_to(ROOT / "examples")
        self.artifacts = folder / "built layer"
        self.artifacts.mkdir()
        self.tools = folder / "bin"
        self.tools.mkdir()
        cargo = self.tools / "cargo"
        cargo.write_text(
            f'#!/bin/sh\nwhile [ "$1" != -- ]; do shift; done\nshift\nexec {shlex.quote(str(binary))} "$@"\n'
        )
        cargo.chmod(0o755)

    def build_layer(self, **variables: str) -> subprocess.CompletedProcess[str]:
        env = clean_environment(PATH=f"{self.tools}:/usr/bin:/bin", ARTIFACTS_DIR=str(self.artifacts), **variables)
        command = ["make", "--makefile", str(ROOT / "layer/Makefile"), "build-Config"]
        return subprocess.run(command, cwd=self.root, env=env, capture_output=True, text=True, check=False)

    def packed(self) -> Path:
        """The file that the function reads, since Lambda unpacks a layer in /opt."""
        return self.artifacts / Path(Stack({}).variables["DYNASK_CONFIG"]).relative_to("/opt")


@pytest.fixture
def project(tmp_path: Path, binary: Path) -> Project:
    return Project(tmp_path, binary)


def test_with_no_config_the_layer_holds_the_samples(project: Project) -> None:
    assert project.build_layer().returncode == 0
    assert project.packed().read_text() == SAMPLE


def test_the_owners_config_is_packed_for_lambdas_user_to_read(project: Project) -> None:
    config = project.root / "dynask.toml"
    config.write_text(SAMPLE.replace("April", "July"))
    config.chmod(0o600)
    assert project.build_layer(DYNASK_TABLES="Other=left-over").returncode == 0
    assert project.packed().read_text() == config.read_text()
    assert project.packed().stat().st_mode & stat.S_IROTH


def test_a_named_config_wins_as_on_the_command_line(project: Project) -> None:
    (project.root / "dynask.toml").write_text(SAMPLE)
    staging = project.root / "it's staging.toml"
    staging.write_text(SAMPLE.replace("April", "July"))
    assert project.build_layer(DYNASK_CONFIG=str(staging)).returncode == 0
    assert project.packed().read_text() == staging.read_text()


@pytest.mark.parametrize("variables", [{}, {"DYNASK_DEMO": "1"}])
def test_a_broken_config_stops_the_build(project: Project, variables: dict[str, str]) -> None:
    (project.root / "dynask.toml").write_text(SAMPLE.replace("sum(total)", "sum(totl)"))
    build = project.build_layer(**variables)
    assert build.returncode != 0
    assert "Did you mean total?" in build.stderr
    assert not project.packed().exists()


def test_a_deployed_function_with_no_config_does_not_use_the_samples(binary: Path, tmp_path: Path) -> None:
    with running([binary], tmp_path, {"AWS_REGION": "us-east-1"}) as function:
        reply = json.loads(function.invoke({"question": "How many?"}).payload)
    assert reply["errorType"] == "misconfigured"
    assert "dynask.toml cannot be read" in reply["errorMessage"]


def printed_parameters(binary: Path, folder: Path, config: str, **variables: str) -> dict[str, str]:
    """The parameters of the command that `check` prints, as a shell and then SAM read them."""
    (folder / "dynask.toml").write_text(f'timezone = "UTC"\n{config}')
    env = clean_environment(**variables)
    report = subprocess.check_output([binary, "check", "--offline"], cwd=folder, env=env, text=True)
    words = shlex.split(report.splitlines()[-1])
    assert words[:5] == ["sam", "build", "&&", "sam", "deploy"]
    overrides = words[words.index("--parameter-overrides") + 1 :]
    parameters = CfnParameterOverridesType().convert(tuple(overrides), None, None)
    assert all(accepted(name, value) for name, value in parameters.items()), parameters
    return parameters


def test_the_printed_command_grants_each_table_of_the_config(binary: Path, tmp_path: Path) -> None:
    config = "".join(dataset(f"d{n}", f"table{n}") for n in range(12))
    parameters = printed_parameters(binary, tmp_path, config, DYNASK_TABLES="table0=staging.0")
    stack = Stack(parameters)
    for name in ["staging.0", *(f"table{n}" for n in range(1, 12))]:
        assert stack.allows("dynamodb:Query", TABLE + name)
    assert not stack.allows("dynamodb:Query", f"{TABLE}table0")
    assert stack.variables["DYNASK_TABLES"] == "table0=staging.0"
    # Left out, it would keep the last deploy's value.
    assert parameters["CopyTables"] == ""


def test_the_printed_command_lets_sign_in_read_the_scopes_claim(binary: Path, tmp_path: Path) -> None:
    config = dataset("orders", "Orders", 'scope = { field = "store", claim = "custom:branch" }')
    stack = Stack(printed_parameters(binary, tmp_path, config) | OWN_POOL)
    assert stack.resources["PageClient"]["ReadAttributes"] == ["custom:branch"]


def test_the_printed_command_makes_the_copy(binary: Path, tmp_path: Path) -> None:
    config = 'copy.tables = ["Orders"]\n' + dataset("orders", "Orders") + dataset("stores", "Stores")
    stack = Stack(printed_parameters(binary, tmp_path, config, DYNASK_TABLES="Orders=Orders-prod"))
    assert stack.allows("dynamodb:ExportTableToPointInTime", f"{TABLE}Orders-prod", "SyncRole")
    assert not stack.allows("dynamodb:ExportTableToPointInTime", f"{TABLE}Stores", "SyncRole")


@pytest.mark.parametrize(
    "variables",
    [
        {"ANTHROPIC_WORKSPACE_ID": "wrkspc_1", "DYNASK_MODEL": "claude-haiku-5-5"},
        {"DYNASK_PROVIDER": "bedrock", "DYNASK_MODEL": "jp.anthropic.claude-haiku-5-5"},
    ],
)
def test_the_printed_command_reaches_claude_as_the_command_line_does(
    binary: Path, tmp_path: Path, variables: dict[str, str]
) -> None:
    stack = Stack(printed_parameters(binary, tmp_path, dataset("orders", "Orders"), **variables))
    assert {name: stack.variables[name] for name in variables} == variables


@pytest.mark.parametrize(("claim", "is_warned_of"), [("custom:branch", True), ("custom:store_id", False)])
def test_a_claim_that_the_stacks_pool_lacks_is_named(
    binary: Path, tmp_path: Path, claim: str, is_warned_of: bool
) -> None:
    config = dataset("orders", "Orders", f'scope = {{ field = "store", claim = "{claim}" }}')
    (tmp_path / "dynask.toml").write_text(f'timezone = "UTC"\n{config}')
    report = subprocess.check_output([binary, "check", "--offline"], cwd=tmp_path, env=clean_environment(), text=True)
    assert (f"sign-in has no {claim}" in report) == is_warned_of
