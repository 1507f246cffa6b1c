"""Holds the stack to its promises, as the real SAM translator expands it. Nothing here calls AWS."""

import re
from graphlib import TopologicalSorter
from pathlib import Path

import boto3
import pytest
from samcli.lib.providers.sam_function_provider import SamFunctionProvider
from samcli.lib.providers.sam_stack_provider import SamLocalStackProvider
from samtranslator.parser.parser import Parser
from samtranslator.translator.translator import Translator
from samtranslator.yaml_helper import yaml_parse

TEMPLATE = Path(__file__).parents[2] / "template.yaml"
REGION = "ap-northeast-1"
ACCOUNT = "123456789012"
TABLE = f"arn:aws:dynamodb:{REGION}:{ACCOUNT}:table/"
KEY = f"arn:aws:kms:{REGION}:{ACCOUNT}:key/1234abcd-12ab-34cd-56ef-1234567890ab"
SECRET = f"arn:aws:secretsmanager:{REGION}:{ACCOUNT}:secret:anthropic-AbCdEf"
TOPIC = f"arn:aws:sns:{REGION}:{ACCOUNT}:on-call"
POOL = f"{REGION}_AbCdEf123"
EIGHT_TABLES = ",".join(f"table{n}" for n in range(8))

PARAMETER_SETS = {
    "defaults": {},
    "sample tables": {"Tables": "sample-shop", "TimeoutSeconds": "240", "ReservedConcurrency": "3"},
    "own tables with a key": {
        "Tables": "Orders-staging,shop.Customers,Products",
        "TableMapping": "Orders=Orders-staging,Customers=shop.Customers",
        "TableKeyArn": KEY,
        "ApiKeySecretArn": SECRET,
        "AlarmTopicArn": TOPIC,
        "RequestsPerSecond": "2",
    },
    "one table": {"Tables": "Orders", "TimeoutSeconds": "30"},
    "eight tables": {"Tables": EIGHT_TABLES},
    "bedrock": {"Provider": "bedrock"},
    "existing pool": {"UserPoolId": POOL, "UserPoolDomain": "login.example.com"},
}

AUTHORIZERS = {
    "GET /": None,
    "POST /ask": "awsSigv4",
    "POST /ask/stream": "awsSigv4",
    "POST /export": "awsSigv4",
    "POST /mcp": "awsSigv4",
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
NO_VALUE = object()


def listed(value):
    return value if isinstance(value, list) else [value]


def accepted(name, value):
    """Whether CloudFormation would take this value for the parameter."""
    parameter = yaml_parse(TEMPLATE.read_text())["Parameters"][name]
    items = value.split(",") if parameter["Type"] == "CommaDelimitedList" else [value]
    return all(
        re.fullmatch(parameter.get("AllowedPattern", ".*"), item) and item in parameter.get("AllowedValues", [item])
        for item in items
    )


class Stack:
    """What CloudFormation would make from some parameters. `<Name>` stands for a value that AWS would assign."""

    def __init__(self, overrides):
        source = yaml_parse(TEMPLATE.read_text())
        source["Resources"]["Function"]["Properties"]["CodeUri"] = "s3://bucket/code.zip"
        self.parameters = {
            name: overrides.get(name, str(parameter["Default"])) for name, parameter in source["Parameters"].items()
        }
        for name, parameter in source["Parameters"].items():
            if parameter["Type"] == "CommaDelimitedList":
                self.parameters[name] = self.parameters[name].split(",")
        session = boto3.Session(region_name=REGION, aws_access_key_id="dummy", aws_secret_access_key="dummy")
        self.template = Translator({}, Parser(), boto_session=session).translate(source, dict(self.parameters))

        self.made = self._enabled("Resources")
        self.resources, self.dependencies = {}, {}
        for name, resource in self.made.items():
            self._used = self.dependencies[name] = set(listed(resource.get("DependsOn", [])))
            self.resources[name] = self._resolve(resource["Properties"])
        self._used = set()
        self.outputs = {name: self._resolve(output["Value"]) for name, output in self._enabled("Outputs").items()}

        self.function = self.one("AWS::Lambda::Function")
        self.variables = self.function["Environment"]["Variables"]
        self.api = self.one("AWS::ApiGateway::RestApi")
        self.routes = {
            f"{method.upper()} {path}": route
            for path, methods in self.api["Body"]["paths"].items()
            for method, route in methods.items()
        }

    def all(self, kind):
        return [self.resources[name] for name, resource in self.made.items() if resource["Type"] == kind]

    def one(self, kind):
        (only,) = self.all(kind)
        return only

    def statements(self):
        policies = self.one("AWS::IAM::Role")["Policies"] + [
            policy for kind in ("RolePolicy", "Policy", "ManagedPolicy") for policy in self.all(f"AWS::IAM::{kind}")
        ]
        return [statement for policy in policies for statement in policy["PolicyDocument"]["Statement"]]

    def grants(self):
        return {(a, r) for s in self.statements() for a in listed(s["Action"]) for r in listed(s["Resource"])}

    def granted(self, action):
        return {resource for allowed, resource in self.grants() if allowed == action}

    def _enabled(self, section):
        entries = self.template[section].items()
        return {name: entry for name, entry in entries if "Condition" not in entry or self._holds(entry["Condition"])}

    def _holds(self, condition):
        match self.template["Conditions"][condition] if isinstance(condition, str) else condition:
            case {"Condition": name}:
                return self._holds(name)
            case {"Fn::Not": [inner]}:
                return not self._holds(inner)
            case {"Fn::And": parts}:
                return all(map(self._holds, parts))
            case {"Fn::Or": parts}:
                return any(map(self._holds, parts))
            case {"Fn::Equals": [left, right]}:
                return self._resolve(left) == self._resolve(right)
        raise NotImplementedError(condition)

    def _reference(self, reference):
        pseudo = {
            "AWS::Partition": "aws",
            "AWS::Region": REGION,
            "AWS::AccountId": ACCOUNT,
            "AWS::StackName": "dynask",
            "AWS::NoValue": NO_VALUE,
        }
        if reference in (known := pseudo | self.parameters):
            return known[reference]
        name, _, attribute = reference.partition(".")
        assert name in self.made, f"{name} is used, but not made with these parameters"
        self._used.add(name)
        if attribute == "Arn" and self.made[name]["Type"] == "AWS::DynamoDB::Table":
            return f"{TABLE}<{name}>"
        return f"<{reference}>"

    def _resolve(self, node):
        match node:
            case {"Ref": name}:
                return self._reference(name)
            case {"Fn::GetAtt": path}:
                return self._reference(".".join(listed(path)))
            case {"Fn::If": [condition, yes, no]}:
                return self._resolve(yes if self._holds(condition) else no)
            case {"Fn::Sub": str(text)}:
                return self._resolve({"Fn::Sub": [text, {}]})
            case {"Fn::Sub": [text, names]}:
                return re.sub(r"\$\{(.+?)\}", lambda m: self._resolve(names.get(m[1], {"Ref": m[1]})), text)
            case {"Fn::Split": [delimiter, text]}:
                return self._resolve(text).split(delimiter)
            case {"Fn::Select": [index, items]}:
                return self._resolve(items)[index]
            case {"Fn::FindInMap": [name, row, column]}:
                return self.template["Mappings"][name][self._resolve(row)][column]
            case dict():
                assert not any(key.startswith("Fn::") for key in node), f"teach _resolve about {node}"
                return {key: value for key, raw in node.items() if (value := self._resolve(raw)) is not NO_VALUE}
            case list():
                return [value for raw in node if (value := self._resolve(raw)) is not NO_VALUE]
        return node


@pytest.fixture(scope="module", autouse=True)
def offline():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SAM_CLI_TELEMETRY", "0")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_DEFAULT_REGION", REGION)
        patch.delenv("AWS_PROFILE", raising=False)
        yield


@pytest.fixture(scope="module", params=PARAMETER_SETS)
def stack(request):
    return Stack(PARAMETER_SETS[request.param])


def with_indexes(names):
    return {f"{TABLE}{name}{suffix}" for name in names.split(",") if name for suffix in ("", "/index/*")}


def test_the_role_writes_only_to_its_own_log_group(stack):
    writes = {(action, resource) for action, resource in stack.grants() if action not in READS}
    assert writes == {("logs:CreateLogStream", "<Logs.Arn>"), ("logs:PutLogEvents", "<Logs.Arn>")}
    assert "ManagedPolicyArns" not in stack.one("AWS::IAM::Role")


def test_no_resource_is_a_wildcard(stack):
    for _, resource in stack.grants():
        assert not re.search(r"[*?]", resource.removesuffix("/index/*")), resource


def test_only_the_named_tables_are_read(stack):
    if stack.parameters["Tables"] == "sample-shop":
        expected = with_indexes("<SampleOrders>") | {f"{TABLE}<SampleCustomers>", f"{TABLE}<SampleProducts>"}
    else:
        expected = with_indexes(stack.parameters["Tables"])
    for action in ("Query", "Scan", "BatchGetItem"):
        assert stack.granted(f"dynamodb:{action}") == expected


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
    assert grants == ([(KEY, via_dynamodb)] if stack.parameters["TableKeyArn"] else [])


def test_the_role_reaches_one_provider(stack):
    secrets, models = {stack.variables["DYNASK_API_KEY_SECRET"]}, set()
    if stack.variables["DYNASK_PROVIDER"] == "bedrock":
        model = f"anthropic.{stack.variables['DYNASK_MODEL']}"
        secrets = set()
        models = {
            f"arn:aws:bedrock:{REGION}:{ACCOUNT}:inference-profile/global.{model}",
            f"arn:aws:bedrock:{REGION}::foundation-model/{model}",
            f"arn:aws:bedrock:::foundation-model/{model}",
        }
    assert stack.granted("secretsmanager:GetSecretValue") == secrets
    assert stack.granted("bedrock:InvokeModel") == stack.granted("bedrock:InvokeModelWithResponseStream") == models


def test_no_variable_holds_a_secret(stack):
    assert [name for name in stack.variables if re.search("KEY|SECRET|PASSWORD", name)] == ["DYNASK_API_KEY_SECRET"]
    assert stack.variables["DYNASK_API_KEY_SECRET"] in ("", "<ApiKeySecret>", SECRET)
    assert not re.search(r"\{\{resolve:|sk-ant-", str(stack.resources))


def test_only_the_page_is_open(stack):
    schemes = stack.api["Body"]["components"]["securitySchemes"]

    def authorizer(route):
        # SAM marks an open route with a scheme that it never defines.
        (name,) = [name for requirement in route.get("security") or [["NONE"]] for name in requirement]
        return schemes.get(name, {}).get("x-amazon-apigateway-authtype")

    assert {name: authorizer(route) for name, route in stack.routes.items()} == AUTHORIZERS


def test_only_the_gateway_may_invoke_the_function(stack):
    assert not stack.all("AWS::Lambda::Url")
    assert {(p["Principal"], p.get("SourceArn")) for p in stack.all("AWS::Lambda::Permission")} == {
        ("apigateway.amazonaws.com", f"arn:aws:execute-api:{REGION}:{ACCOUNT}:<Api>/*/{route.replace(' ', '')}")
        for route in AUTHORIZERS
    }


def test_callers_need_no_right_to_invoke_the_function(stack):
    for name, route in stack.routes.items():
        assert "credentials" not in route["x-amazon-apigateway-integration"], name


def test_each_route_streams_or_buffers_as_the_function_does(stack):
    for name, route in stack.routes.items():
        integration = route["x-amazon-apigateway-integration"]
        mode = (integration.get("responseTransferMode"), integration["uri"].rpartition("/")[2])
        assert mode == (("STREAM", "response-streaming-invocations") if name in STREAMED else (None, "invocations"))


@pytest.mark.parametrize("seconds", yaml_parse(TEMPLATE.read_text())["Parameters"]["TimeoutSeconds"]["AllowedValues"])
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
    rate = "2" if stack.parameters["TableKeyArn"] else "0.5"
    assert stack.one("AWS::ApiGateway::Stage")["MethodSettings"] == [
        {"ResourcePath": "/*", "HttpMethod": "*", "ThrottlingRateLimit": rate, "ThrottlingBurstLimit": 5}
    ]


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


def test_people_cannot_write_their_own_claims(stack):
    client = stack.one("AWS::Cognito::UserPoolClient")
    assert client.get("WriteAttributes") == ["locale"]
    assert client["AllowedOAuthScopes"] == ["openid"]
    assert client.get("ExplicitAuthFlows") == ["ALLOW_REFRESH_TOKEN_AUTH"]


def test_the_page_signs_in_to_the_pool_that_the_gateway_trusts(stack):
    pool, arn, url = "<UserPool>", "<UserPool.Arn>", f"https://<SignInDomain>.auth.{REGION}.amazoncognito.com"
    if stack.parameters["UserPoolId"]:
        pool, arn, url = POOL, f"arn:aws:cognito-idp:{REGION}:{ACCOUNT}:userpool/{POOL}", "https://login.example.com"
    client, stage = stack.one("AWS::Cognito::UserPoolClient"), stack.one("AWS::ApiGateway::Stage")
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
        ("Tables", f"{EIGHT_TABLES},ninth"),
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


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(("overrides", "expected"), [({}, "arm64"), ({"Architecture": "x86_64"}, "x86_64")])
def test_sam_build_sees_the_architecture(overrides, expected):
    stacks, _ = SamLocalStackProvider.get_stacks(str(TEMPLATE), parameter_overrides=overrides)
    (function,) = SamFunctionProvider(stacks).get_all()
    assert function.architecture == expected
