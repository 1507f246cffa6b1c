"""The stack's resources for the Athena copy, and what each of the two roles may do with them."""

import json
import re
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

from conftest import ROOT
from function import running, sample_tables
from stack import ACCOUNT, KEY, REGION, STACK_UUID, TABLE, TOPIC, Stack, listed

WITHOUT_COPY = {"Tables": "Orders-prod,Lines,Customers", "TableMapping": "Orders=Orders-prod", "TableKeyArn": KEY}
NAME = f"dynask-{STACK_UUID}"
DATABASE = NAME.replace("-", "_")
BUCKET = f"arn:aws:s3:::{NAME}"
ATHENA = f"arn:aws:athena:{REGION}:{ACCOUNT}:"
GLUE = f"arn:aws:glue:{REGION}:{ACCOUNT}:"
FOLDERS = ["state", "tables", "work", "results/ask", "results/sync", "other"]


@pytest.fixture(scope="module")
def stack() -> Stack:
    copy = {"CopyTables": "Orders-prod,Lines", "MaxScanMegabytes": "2500", "AlarmTopicArn": TOPIC}
    return Stack(WITHOUT_COPY | copy)


def folders(stack: Stack, action: str, role: str) -> list[str]:
    return [folder for folder in FOLDERS if stack.allows(action, f"{BUCKET}/{folder}/x", role)]


def test_without_a_copy_there_is_nothing_of_it() -> None:
    plain = Stack(WITHOUT_COPY)
    services = {resource["Type"].split("::")[1] for resource in plain.made.values()}
    assert services.isdisjoint({"S3", "Athena", "Glue", "Events"})
    assert plain.one("AWS::Lambda::Function") and plain.one("AWS::IAM::Role") and plain.one("AWS::Logs::LogGroup")
    assert not [name for name in plain.variables if "COPY" in name or "SCAN" in name]
    assert "CopiesBehind" not in str(plain.resources)


def test_each_name_follows_from_the_one_variable(stack: Stack) -> None:
    sync = stack.resources["SyncFunction"]["Environment"]["Variables"]
    assert stack.variables["DYNASK_COPY"] == sync["DYNASK_COPY"] == stack.outputs["Copy"] == NAME
    assert re.fullmatch(r"[a-z0-9-]{3,50}", NAME)
    assert stack.one("AWS::S3::Bucket")["BucketName"] == NAME
    assert stack.one("AWS::Glue::Database")["DatabaseInput"]["Name"] == DATABASE
    assert [group["Name"] for group in stack.all("AWS::Athena::WorkGroup")] == [f"{NAME}-ask", f"{NAME}-sync"]


def test_the_bucket_is_private_and_forgets(stack: Stack) -> None:
    bucket = stack.one("AWS::S3::Bucket")
    assert list(bucket["PublicAccessBlockConfiguration"].values()) == [True] * 4
    assert "VersioningConfiguration" not in bucket
    rules = [rule for rule in bucket["LifecycleConfiguration"]["Rules"] if "ExpirationInDays" in rule]
    assert {rule.get("Prefix"): rule["ExpirationInDays"] for rule in rules} == {"results/": 1, "work/": 7}
    (statement,) = stack.one("AWS::S3::BucketPolicy")["PolicyDocument"]["Statement"]
    assert (statement["Effect"], statement["Resource"]) == ("Deny", [BUCKET, f"{BUCKET}/*"])
    assert statement["Condition"] == {"Bool": {"aws:SecureTransport": "false"}}


def test_only_questions_have_a_cap_on_bytes(stack: Stack) -> None:
    ask, sync = (group["WorkGroupConfiguration"] for group in stack.all("AWS::Athena::WorkGroup"))
    assert int(ask["BytesScannedCutoffPerQuery"]) == int(stack.variables["DYNASK_MAX_SCAN_MEGABYTES"]) * 10**6 == 25e8
    assert "BytesScannedCutoffPerQuery" not in sync
    for name, group in [("ask", ask), ("sync", sync)]:
        assert group["EnforceWorkGroupConfiguration"]
        assert group["ResultConfiguration"] == {"OutputLocation": f"s3://{NAME}/results/{name}/"}


def test_the_asking_function_cannot_change_the_copy(stack: Stack) -> None:
    added = {action for action, _ in stack.grants() - Stack(WITHOUT_COPY).grants()}
    assert {action for action in added if not re.search(":(Get|List)", action)} == {
        "athena:StartQueryExecution",
        "athena:StopQueryExecution",
        "s3:PutObject",
        "s3:AbortMultipartUpload",
    }
    assert folders(stack, "s3:GetObject", "Role") == ["state", "tables", "results/ask"]
    for action in ("s3:PutObject", "s3:AbortMultipartUpload"):
        assert folders(stack, action, "Role") == ["results/ask"]
    assert stack.allows("glue:GetTable", f"{GLUE}table/{DATABASE}/orders")


@pytest.mark.parametrize(("role", "group"), [("Role", "ask"), ("SyncRole", "sync")])
def test_each_role_has_one_workgroup_and_one_database(stack: Stack, role: str, group: str) -> None:
    for verb in ("Start", "Get", "Stop"):
        assert stack.granted(f"athena:{verb}QueryExecution", role) == {f"{ATHENA}workgroup/{NAME}-{group}"}
    in_glue = {resource for action, resource in stack.grants(role) if action.startswith("glue:")}
    assert in_glue == {f"{GLUE}catalog", f"{GLUE}database/{DATABASE}", f"{GLUE}table/{DATABASE}/*"}


def test_the_sync_exports_the_copied_tables_and_touches_no_item(stack: Stack) -> None:
    actions = ["DescribeTable", "DescribeContinuousBackups", "ExportTableToPointInTime", "DescribeExport"]
    granted = {action for action, _ in stack.grants("SyncRole") if action.startswith("dynamodb:")}
    assert granted == {f"dynamodb:{action}" for action in actions}
    for table, is_copied in [("Orders-prod", True), ("Lines", True), ("Customers", False)]:
        assert stack.allows("dynamodb:ExportTableToPointInTime", TABLE + table, "SyncRole") == is_copied
        assert stack.allows("dynamodb:DescribeExport", f"{TABLE}{table}/export/01-ab", "SyncRole") == is_copied
    assert not stack.allows("dynamodb:DescribeTable", TABLE.replace(REGION, "us-east-1") + "Lines", "SyncRole")
    assert stack.allows("kms:Decrypt", KEY, "SyncRole", {"kms:ViaService": f"dynamodb.{REGION}.amazonaws.com"})
    assert not stack.allows("kms:Decrypt", KEY, "SyncRole")


def test_the_sync_keeps_the_copy_and_has_no_model(stack: Stack) -> None:
    for action in ("s3:GetObject", "s3:PutObject", "s3:DeleteObject"):
        assert folders(stack, action, "SyncRole") == ["state", "tables", "work", "results/sync"]
    for action in ("glue:CreateTable", "glue:UpdateTable", "glue:DeleteTable"):
        assert stack.allows(action, f"{GLUE}table/{DATABASE}/orders", "SyncRole")
    assert stack.allows("athena:ListTableMetadata", f"{ATHENA}datacatalog/AwsDataCatalog", "SyncRole")
    services = {action.split(":")[0] for action, _ in stack.grants("SyncRole")}
    assert services == {"logs", "dynamodb", "kms", "s3", "athena", "glue"}


def test_the_sync_runs_the_same_code_and_config_on_a_schedule(stack: Stack) -> None:
    sync = stack.resources["SyncFunction"]
    for same in ("Code", "Layers", "Architectures"):
        assert sync[same] == stack.function[same]
    shared = {name: stack.variables[name] for name in ("DYNASK_CONFIG", "DYNASK_COPY", "DYNASK_TABLES")}
    assert sync["Environment"]["Variables"] == {"DYNASK_SYNC": "1", **shared}
    assert (sync["Role"], sync["Timeout"], sync["MemorySize"]) == ("<SyncRole.Arn>", 900, 2048)
    rule = stack.one("AWS::Events::Rule")
    assert rule["ScheduleExpression"] == "rate(30 minutes)"
    assert [target["Arn"] for target in rule["Targets"]] == ["<SyncFunction.Arn>"]


def test_the_alarm_takes_silence_for_a_fault_but_waits_for_the_first_load(stack: Stack) -> None:
    alarm = stack.resources["CopyAlarm"]
    assert (alarm["Namespace"], alarm["MetricName"], alarm["Threshold"]) == ("dynask", "CopiesBehind", 0)
    assert alarm["Dimensions"] == [{"Name": "FunctionName", "Value": "<SyncFunction>"}]
    assert (alarm["TreatMissingData"], listed(alarm["AlarmActions"])) == ("breaching", [TOPIC])
    # A period with no run in it would count as behind.
    assert alarm["Period"] >= 2 * 30 * 60
    window_minutes = alarm["Period"] * alarm["EvaluationPeriods"] / 60
    assert alarm["WarmUpConfiguration"]["WarmUpPeriodDurationInMinutes"] >= window_minutes


def test_a_sync_that_fails_reports_the_metric_that_the_alarm_watches(
    stack: Stack, binary: Path, tmp_path: Path
) -> None:
    config = tmp_path / "layer.toml"
    config.write_text('copy.tables = ["Orders"]\n' + (ROOT / "examples/shop.toml").read_text())
    variables = stack.resources["SyncFunction"]["Environment"]["Variables"] | {"DYNASK_CONFIG": str(config)}
    # Every service is the embedded DynamoDB here, so S3 refuses.
    with sample_tables(binary, tmp_path) as services, running([binary], tmp_path, variables | services) as sync:
        reply = json.loads(sync.invoke({"source": "aws.events", "detail-type": "Scheduled Event"}).payload)
    assert "Orders-prod: S3 GetObject" in reply["errorMessage"]

    alarm = stack.resources["CopyAlarm"]
    line = json.loads((tmp_path / "log").read_text().splitlines()[-1])
    (declared,) = line["_aws"]["CloudWatchMetrics"]
    assert (declared["Namespace"], declared["Dimensions"]) == (alarm["Namespace"], [["FunctionName"]])
    assert alarm["MetricName"] in [metric["Name"] for metric in declared["Metrics"]]
    assert line[alarm["MetricName"]] > alarm["Threshold"]


def test_resources_form_no_cycle(stack: Stack) -> None:
    TopologicalSorter(stack.dependencies).prepare()
