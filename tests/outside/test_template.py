"""Holds the stack to its promises, as the real SAM translator expands it. Nothing here calls AWS."""

import json
import re
from graphlib import TopologicalSorter

import pytest

from stack import ACCOUNT, KEY, OWN_POOL, POOL, REGION, TABLE, TOPIC, Stack, accepted, declared_parameters, listed

SECRET = f"arn:aws:secretsmanager:{REGION}:{ACCOUNT}:secret:anthropic-AbCdEf"
MANY_TABLES = ",".join(f"shop-production-{n:04}" for n in range(75))

PARAMETER_SETS = {
    "defaults": {},
    "sample tables": {"Tables": "sample-shop", "TimeoutSeconds": "240", "ReservedConcurrency": "3"},
    "own tables with a key": {
        "Tables": "Orders-staging,shop.Customers,Products",
        "TableMapping": "Orders=Orders-staging,Customers=shop.Customers",
        "TableKeyArn": f"{KEY},{KEY}0",
        "ApiKeySecretArn": SECRET,
        "AlarmTopicArn": TOPIC,
        "RequestsPerSecond": "2",
    },
    "one table": {"Tables": "Orders", "TimeoutSeconds": "30"},
    "many tables": {"Tables": MANY_TABLES},
    "bedrock": {"Provider": "bedrock"},
    "bedrock in japan": {"Provider": "bedrock", "BedrockProfile": "jp"},
    "existing pool": OWN_POOL,
    "connector": {"Connector": "on"},
    "connector on an existing pool": {"Connector": "on", **OWN_POOL, "UserPoolReadable": "custom:a,custom:b"},
}

AUTHORIZERS = {
    "GET /": None,
    "POST /ask": "awsSigv4",
    "POST /ask/stream": "awsSigv4",
    "POST /export": "awsSigv4",
    "POST /call": "awsSigv4",
    "POST /mcp": "awsSigv4",
    "GET /mcp": None,
    "POST /app/call": "cognito_user_pools",
    "POST /app/ask/stream": "cognito_user_pools",
    "POST /app/export": "cognito_user_pools",
}
STREAMED = {"POST /ask/stream", "POST /export", "POST /app/ask/stream", "POST /app/export"}
READS = {
    "dynamodb:Query",
    "dynamodb:BatchGetItem",
    "dynamodb:DescribeTable",
    "dynamodb:Scan",
    "kms:Decrypt",
    "secretsmanager:GetSecretValue",
    "bedrock:InvokeModel",
    "bedrock:InvokeModelWithResponseStream",
}


@pytest.fixture(scope="module", params=PARAMETER_SETS)
def stack(request):
    return Stack(PARAMETER_SETS[request.param])


def test_the_role_writes_only_to_its_own_log_group(stack):
    writes = {(action, resource) for action, resource in stack.grants() if action not in READS}
    assert writes == {("logs:CreateLogStream", "<Logs.Arn>"), ("logs:PutLogEvents", "<Logs.Arn>")}


def test_a_wildcard_stands_only_for_an_index_or_what_a_condition_names(stack):
    for statement in stack.statements():
        for resource in listed(statement["Resource"]):
            if "Condition" in statement:
                resource = resource.split(":", 5)[5]
            assert not re.search(r"[*?]", resource.removesuffix("/index/*")), resource


def test_only_the_named_tables_are_read(stack):
    if stack.parameters["Tables"] == "sample-shop":
        names = ["<SampleOrders>", "<SampleOrders>/index/*", "<SampleCustomers>", "<SampleProducts>"]
    else:
        names = [name + part for name in stack.parameters["Tables"].split(",") for part in ("", "/index/*")]
    for action in ("dynamodb:Query", "dynamodb:Scan", "dynamodb:BatchGetItem"):
        assert {resource.partition(":table/")[2] for resource in stack.granted(action)} == set(names)
        for name in names:
            assert stack.allows(action, TABLE + name)
            assert not stack.allows(action, TABLE.replace(REGION, "us-east-1") + name)
            assert not stack.allows(action, TABLE.replace(ACCOUNT, "210987654321") + name)


def test_the_policies_fit_in_a_role(stack):
    assert sum(len(json.dumps(policy, separators=(",", ":"))) for policy in stack.policies()) <= 10_240


def test_sample_tables_never_stand_in_for_the_owners(stack):
    if stack.parameters["Tables"] == "sample-shop":
        mapping = "Orders=<SampleOrders>,Customers=<SampleCustomers>,Products=<SampleProducts>"
        assert stack.variables["DYNASK_TABLES"] == stack.outputs["SampleTables"] == mapping
    else:
        assert stack.variables["DYNASK_TABLES"] == stack.parameters["TableMapping"]
        assert not stack.all("AWS::DynamoDB::Table")


def test_the_table_key_works_only_through_dynamodb(stack):
    grants = [(s["Resource"], s.get("Condition")) for s in stack.statements() if "kms:Decrypt" in listed(s["Action"])]
    via_dynamodb = {"StringEquals": {"kms:ViaService": f"dynamodb.{REGION}.amazonaws.com"}}
    assert grants == ([([KEY, f"{KEY}0"], via_dynamodb)] if stack.parameters["TableKeyArn"] else [])


def test_the_role_reaches_one_provider(stack):
    is_bedrock = stack.variables["DYNASK_PROVIDER"] == "bedrock"
    secrets = set() if is_bedrock else {stack.variables["DYNASK_API_KEY_SECRET"]}
    assert stack.granted("secretsmanager:GetSecretValue") == secrets
    assert stack.granted("bedrock:InvokeModel") == stack.granted("bedrock:InvokeModelWithResponseStream")
    assert bool(stack.granted("bedrock:InvokeModel")) == is_bedrock


@pytest.mark.parametrize(("prefix", "other", "region"), [("global", "jp", ""), ("jp", "global", "ap-northeast-3")])
def test_bedrocks_model_is_reached_only_through_the_chosen_profile(prefix, other, region):
    stack = Stack({"Provider": "bedrock", "BedrockProfile": prefix})
    assert stack.variables["DYNASK_MODEL"] == f"{prefix}.anthropic.claude-sonnet-5-6"
    profile = f"arn:aws:bedrock:{REGION}:{ACCOUNT}:inference-profile/{stack.variables['DYNASK_MODEL']}"
    through_it = {"bedrock:InferenceProfileArn": profile}
    assert stack.allows("bedrock:InvokeModel", profile)
    assert not stack.allows("bedrock:InvokeModel", profile.replace(f"/{prefix}.", f"/{other}."))
    for place in (REGION, region):
        model = f"arn:aws:bedrock:{place}::foundation-model/anthropic.claude-sonnet-5-6"
        assert stack.allows("bedrock:InvokeModel", model, context=through_it)
        assert not stack.allows("bedrock:InvokeModel", model)
        assert not stack.allows("bedrock:InvokeModel", model.replace("sonnet", "opus"), context=through_it)


def test_no_variable_holds_a_secret(stack):
    assert [name for name in stack.variables if re.search("KEY|SECRET|PASSWORD", name)] == ["DYNASK_API_KEY_SECRET"]
    assert stack.variables["DYNASK_API_KEY_SECRET"] in ("", "<ApiKeySecret>", SECRET)
    assert not re.search(r"\{\{resolve:|sk-ant-", str(stack.resources))


def test_no_route_with_data_is_open(stack):
    assert {name: stack.authorizer(name) for name in stack.routes} == AUTHORIZERS


def test_only_the_gateways_may_invoke_the_function(stack):
    sources = {f"<Api>/*/{route.replace(' ', '')}" for route in AUTHORIZERS}
    if stack.parameters["Connector"] == "on":
        sources.add("<ConnectorApi>/*")
    assert not stack.all("AWS::Lambda::Url")
    assert {(p["Principal"], p.get("SourceArn")) for p in stack.all("AWS::Lambda::Permission")} == {
        ("apigateway.amazonaws.com", f"arn:aws:execute-api:{REGION}:{ACCOUNT}:{source}") for source in sources
    }


def test_callers_need_no_right_to_invoke_the_function(stack):
    for name, route in stack.routes.items():
        assert "credentials" not in route["x-amazon-apigateway-integration"], name


def test_each_route_streams_or_buffers_as_the_function_does(stack):
    for name, route in stack.routes.items():
        integration = route["x-amazon-apigateway-integration"]
        mode = (integration.get("responseTransferMode"), integration["uri"].rpartition("/")[2])
        assert mode == (("STREAM", "response-streaming-invocations") if name in STREAMED else (None, "invocations"))


@pytest.mark.parametrize("seconds", declared_parameters()["TimeoutSeconds"]["AllowedValues"])
def test_the_question_ends_before_lambda_and_lambda_before_the_gateway(seconds):
    stack = Stack({"TimeoutSeconds": seconds})
    assert 0 < stack.function["Timeout"] - int(stack.variables["DYNASK_TIMEOUT_SECONDS"]) <= 10
    for name in STREAMED:
        integration = stack.routes[name]["x-amazon-apigateway-integration"]
        assert integration.get("timeoutInMillis", 29_000) > stack.function["Timeout"] * 1000, name


def test_the_api_is_regional(stack):
    assert stack.api.get("EndpointConfiguration") == {"Types": ["REGIONAL"]}


def test_every_stage_is_throttled(stack):
    assert "StageName" not in stack.one("AWS::ApiGateway::Deployment")
    for route in stack.routes:
        is_one_call = route.endswith(("/mcp", "/call"))
        rate = float(stack.parameters["CallsPerSecond" if is_one_call else "RequestsPerSecond"])
        assert stack.throttle(route) == (rate, 30 if is_one_call else 5), route
    for stage in stack.all("AWS::ApiGatewayV2::Stage"):
        assert stage["DefaultRouteSettings"] == {"ThrottlingRateLimit": "2", "ThrottlingBurstLimit": 30}


def test_concurrency_is_reserved_only_on_request(stack):
    # A reservation of 0 would switch the function off.
    asked = stack.parameters["ReservedConcurrency"]
    assert stack.function.get("ReservedConcurrentExecutions") == (None if asked == "0" else asked)


def test_logs_expire_and_keep_the_metrics_line(stack):
    assert stack.one("AWS::Logs::LogGroup").get("RetentionInDays") == 90
    assert stack.function["LoggingConfig"] == {"LogGroup": "<Logs>", "LogFormat": "JSON", "ApplicationLogLevel": "INFO"}


def test_alarms_watch_what_the_function_reports(stack):
    alarms = stack.all("AWS::CloudWatch::Alarm")
    assert {f"{alarm['Namespace']} {alarm['MetricName']}" for alarm in alarms} == {
        "dynask Errors",
        "dynask Partial",
        "dynask Tokens",
        "AWS/Lambda Errors",
    }
    for alarm in alarms:
        assert alarm["Dimensions"] == [{"Name": "FunctionName", "Value": "<Function>"}]
        assert alarm.get("AlarmActions") == ([TOPIC] if stack.parameters["AlarmTopicArn"] else None)


def test_the_stacks_pool_is_invitation_only(stack):
    pools = [pool.get("AdminCreateUserConfig") for pool in stack.all("AWS::Cognito::UserPool")]
    assert pools == ([] if stack.parameters["UserPoolId"] else [{"AllowAdminCreateUserOnly": True}])


def test_the_stacks_pool_has_the_issuer_that_the_gateway_takes():
    assert Stack({}).one("AWS::Cognito::UserPool")["IssuerConfiguration"] == {"Type": "ORIGINAL"}


def test_people_cannot_write_their_own_claims(stack):
    for client in stack.all("AWS::Cognito::UserPoolClient"):
        assert client.get("WriteAttributes") == ["locale"]
        assert client["AllowedOAuthScopes"] == ["openid"]
        # Cognito reads an empty list as the flows with which anyone can get a token that edits attributes.
        assert client.get("ExplicitAuthFlows") in (["ALLOW_REFRESH_TOKEN_AUTH"], ["ALLOW_ADMIN_USER_PASSWORD_AUTH"])


def test_each_client_may_read_the_scopes_claims(stack):
    for client in stack.all("AWS::Cognito::UserPoolClient"):
        if not stack.parameters["UserPoolId"]:
            assert "custom:store_id" in client["ReadAttributes"]
        elif stack.parameters["UserPoolReadable"]:
            assert client["ReadAttributes"] == ["custom:a", "custom:b"]
        else:
            assert "ReadAttributes" not in client


def test_a_client_with_rotation_has_no_refresh_flow(stack):
    # Cognito refuses a client that has both.
    for client in stack.all("AWS::Cognito::UserPoolClient"):
        assert ("RefreshTokenRotation" in client) != ("ALLOW_REFRESH_TOKEN_AUTH" in client["ExplicitAuthFlows"])


def test_the_connector_is_made_only_on_request():
    plain, with_connector = Stack({}), Stack({"Connector": "on"})
    added = set(with_connector.made) - set(plain.made)
    assert added and all(name.startswith("Connector") for name in added)
    assert not any(name.startswith("Connector") for name in plain.made)


def test_the_page_signs_in_to_the_pool_that_the_gateway_trusts(stack):
    pool, arn, url = "<UserPool>", "<UserPool.Arn>", f"https://<SignInDomain>.auth.{REGION}.amazoncognito.com"
    if stack.parameters["UserPoolId"]:
        pool, arn, url = POOL, f"arn:aws:cognito-idp:{REGION}:{ACCOUNT}:userpool/{POOL}", "https://login.example.com"
    client, stage = stack.resources["PageClient"], stack.one("AWS::ApiGateway::Stage")
    authorizer = stack.api["Body"]["components"]["securitySchemes"]["SignIn"]["x-amazon-apigateway-authorizer"]
    page = f"https://<Api>.execute-api.{REGION}.amazonaws.com/{stage['StageName']}/"
    assert (client["UserPoolId"], authorizer["providerARNs"]) == (pool, [arn])
    assert stage["Variables"] == {"signInClientId": "<PageClient>", "signInUrl": url}
    assert client["CallbackURLs"] == client["LogoutURLs"] == [stack.outputs["Url"]] == [page]
    assert (client["AllowedOAuthFlows"], client["GenerateSecret"]) == (["code"], False)


def test_a_change_of_pool_is_deployed():
    # SAM redeploys the API only when the deployment's name changes. Otherwise the old pool would still be let in.
    stacks = [Stack({"UserPoolId": pool}) for pool in ("", POOL, f"{REGION}_Other")]
    assert len({stack.one("AWS::ApiGateway::Stage")["DeploymentId"] for stack in stacks}) == 3


def test_resources_form_no_cycle(stack):
    TopologicalSorter(stack.dependencies).prepare()


def test_the_parameters_used_here_are_accepted(stack):
    for name, value in stack.parameters.items():
        assert accepted(name, ",".join(listed(value))), name


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("Tables", ""),
        ("Tables", "Orders*"),
        ("Tables", "Orders, Products"),
        ("CopyTables", "Orders*"),
        ("MaxScanMegabytes", "9"),
        ("MaxScanMegabytes", "10.5"),
        ("BedrockProfile", "*"),
        ("BedrockProfile", "jp."),
        ("ConnectorCallbacks", "http://example.com/callback"),
        ("ConnectorCallbacks", "http://localhost.example.com/callback"),
        ("TableKeyArn", f"arn:aws:kms:{REGION}:{ACCOUNT}:key/*"),
        ("ApiKeySecretArn", "sk-ant-dummy"),
        ("Model", "claude-*"),
        ("Model", "us.anthropic.claude-sonnet-5-6"),
        ("UserPoolDomain", "https://login.example.com"),
        ("UserPoolWritable", ""),
    ],
)
def test_a_value_that_would_widen_or_break_a_grant_is_refused(name, value):
    assert not accepted(name, value)
