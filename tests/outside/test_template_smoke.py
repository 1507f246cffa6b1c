"""scripts/smoke, against the stack on loopback and an `aws` command that gives prepared replies."""

import json
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

from conftest import PATIENCE_SECONDS, ROOT, Json, ScriptedClaude, clean_environment
from function import sample_tables
from gateways import CALLER, Deployment, deployed
from stack import PSEUDO_PARAMETERS, listed

# The reply to `aws SERVICE COMMAND` is the file named COMMAND. `lambda invoke` writes it to its last argument.
AWS = """#!/bin/bash
if [[ $2 == invoke ]]; then cp "$(dirname "$0")/$2" "${@: -1}"; else cat "$(dirname "$0")/$2"; fi
"""


@pytest.fixture(scope="module")
def tables(binary: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator[dict[str, str]]:
    with sample_tables(binary, tmp_path_factory.mktemp("tables")) as variables:
        yield variables


@pytest.fixture
def aws(binary: Path, tmp_path: Path, tables: dict[str, str], claude: ScriptedClaude) -> Iterator[Deployment]:
    for _ in range(2):
        claude.will_call("aggregate_products", {})
        claude.will_say("Counted.")
    config = (ROOT / "examples/shop.toml").read_text()
    variables = tables | claude.environment | {"DYNASK_COPY": ""}
    with deployed(binary, tmp_path, {"Connector": "on", "CopyTables": "Orders"}, config, variables) as deployment:
        yield deployment


def healthy_replies(aws: Deployment) -> Json:
    parameters = aws.stack.parameters.items()
    return {
        "describe-stacks": {
            "StackId": PSEUDO_PARAMETERS["AWS::StackId"],
            "Outputs": [{"OutputKey": name, "OutputValue": aws.output(name)} for name in aws.stack.outputs],
            "Parameters": [{"ParameterKey": k, "ParameterValue": ",".join(listed(v))} for k, v in parameters],
        },
        "describe-user-pool": {"UserPool": aws.stack.resources["UserPool"]},
        "list-user-pool-clients": {"UserPoolClients": [{"ClientId": "page1"}, {"ClientId": "till"}]},
        "describe-user-pool-client": {"WriteAttributes": ["name"]},
        "get-metric-statistics": {"Datapoints": [{"Sum": 2}]},
        "invoke": {"copies": [{"table": "Orders", "as_of": "2027-01-01T00:00:00Z", "is_behind": False}]},
    }


def smoke(folder: Path, replies: Json) -> tuple[int, list[str]]:
    """Gives the exit code and the claims that failed."""
    for command, reply in replies.items():
        (folder / command).write_text(json.dumps(reply))
    for name, script in {"aws": AWS, "sleep": "#!/bin/sh\n"}.items():
        (folder / name).write_text(script)
        (folder / name).chmod(0o755)
    env = clean_environment(PATH=f"{folder}:/usr/bin:/bin", **CALLER)
    command = [ROOT / "scripts/smoke", "dynask"]
    run = subprocess.run(command, env=env, capture_output=True, text=True, timeout=PATIENCE_SECONDS, check=False)
    print(run.stdout, run.stderr)
    failed = [line.removeprefix("FAIL  ") for line in run.stdout.splitlines() if line.startswith("FAIL")]
    return run.returncode, [line.partition(": ")[0] for line in failed]


def test_a_healthy_stack_passes(aws: Deployment, tmp_path: Path) -> None:
    assert smoke(tmp_path, healthy_replies(aws)) == (0, [])


def test_each_fault_is_named(aws: Deployment, tmp_path: Path) -> None:
    faults = {
        "describe-user-pool": {"UserPool": {"IssuerConfiguration": {"Type": "UPDATED"}}},
        "describe-user-pool-client": {"WriteAttributes": None},
        "get-metric-statistics": {"Datapoints": []},
        "invoke": {"copies": [{"table": "Orders", "as_of": None, "is_behind": True}]},
    }
    aws.stack.routes["POST /call"]["security"] = []
    aws.stack.routes["POST /ask/stream"]["x-amazon-apigateway-integration"].pop("responseTransferMode")
    aws.pool.resource_servers = []
    assert smoke(tmp_path, healthy_replies(aws) | faults) == (
        1,
        [
            "POST /call refuses an unsigned call",
            "POST /ask/stream ends in done, with evidence",
            "The pool has the original issuer",
            "The app client till cannot write custom:store_id",
            "The connector's sign-in shows its form",
            "No copy is behind (a first load takes several runs)",
            "CloudWatch has the metric CopiesBehind",
            "CloudWatch has the metric Questions",
        ],
    )
