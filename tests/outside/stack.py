"""What CloudFormation would make of template.yaml, by way of the real SAM translator. Nothing here calls AWS."""

import re
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any

import boto3
from samtranslator.parser.parser import Parser
from samtranslator.translator.translator import Translator
from samtranslator.yaml_helper import yaml_parse

Json = dict[str, Any]

TEMPLATE = Path(__file__).parents[2] / "template.yaml"
REGION = "ap-northeast-1"
ACCOUNT = "123456789012"
STACK_UUID = "0a1b2c3d-1111-2222-3333-444455556666"
TABLE = f"arn:aws:dynamodb:{REGION}:{ACCOUNT}:table/"
KEY = f"arn:aws:kms:{REGION}:{ACCOUNT}:key/1234abcd-12ab-34cd-56ef-1234567890ab"
TOPIC = f"arn:aws:sns:{REGION}:{ACCOUNT}:on-call"
POOL = f"{REGION}_AbCdEf123"
OWN_POOL = {"UserPoolId": POOL, "UserPoolDomain": "login.example.com"}

NO_VALUE = object()
PSEUDO_PARAMETERS = {
    "AWS::Partition": "aws",
    "AWS::Region": REGION,
    "AWS::AccountId": ACCOUNT,
    "AWS::StackName": "dynask",
    "AWS::StackId": f"arn:aws:cloudformation:{REGION}:{ACCOUNT}:stack/dynask/{STACK_UUID}",
    "AWS::NoValue": NO_VALUE,
}
# A reference to one of these gives the name that the template chose, which is at this path in its properties.
NAMED_BY_TEMPLATE = {
    "AWS::S3::Bucket": ["BucketName"],
    "AWS::Athena::WorkGroup": ["Name"],
    "AWS::Glue::Database": ["DatabaseInput", "Name"],
}


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


@cache
def declared_parameters() -> Json:
    return yaml_parse(TEMPLATE.read_text())["Parameters"]


def accepted(name: str, value: str) -> bool:
    """Whether CloudFormation would take this value for the parameter."""
    parameter = declared_parameters()[name]
    items = value.split(",") if parameter["Type"] == "CommaDelimitedList" else [value]
    return all(
        re.fullmatch(parameter.get("AllowedPattern", ".*"), item) and item in parameter.get("AllowedValues", [item])
        for item in items
    )


def conditions_hold(statement: Json, context: dict[str, str]) -> bool:
    for operator, wanted in statement.get("Condition", {}).items():
        assert operator in ("StringEquals", "StringEqualsIfExists"), f"teach conditions_hold about {operator}"
        for key, value in wanted.items():
            if context.get(key, value if operator.endswith("IfExists") else None) != value:
                return False
    return True


class Stack:
    """The stack with some parameters. `<Name>` stands for a value that AWS would assign, unless `assigned` has it."""

    def __init__(self, overrides: dict[str, str], assigned: dict[str, str] | None = None) -> None:
        assert set(overrides) <= set(declared_parameters())
        source = yaml_parse(TEMPLATE.read_text())
        for resource in source["Resources"].values():
            for code in {"CodeUri", "ContentUri"} & set(resource["Properties"]):
                resource["Properties"][code] = "s3://bucket/code.zip"
        self.parameters: Json = {}
        for name, parameter in declared_parameters().items():
            value = overrides.get(name, str(parameter["Default"]))
            self.parameters[name] = value.split(",") if parameter["Type"] == "CommaDelimitedList" else value
        self._known = PSEUDO_PARAMETERS | self.parameters | (assigned or {})
        session = boto3.Session(region_name=REGION, aws_access_key_id="dummy", aws_secret_access_key="dummy")
        self.template = Translator({}, Parser(), boto_session=session).translate(source, dict(self.parameters))

        self.made = self._enabled("Resources")
        self.resources: Json = {}
        self.dependencies: dict[str, set[str]] = {}
        for name, resource in self.made.items():
            self._used = self.dependencies[name] = set(listed(resource.get("DependsOn", [])))
            self.resources[name] = self._resolve(resource["Properties"])
        self._used = set()
        self.outputs = {name: self._resolve(output["Value"]) for name, output in self._enabled("Outputs").items()}

        self.function = self.resources["Function"]
        self.variables = self.function["Environment"]["Variables"]
        self.api = self.one("AWS::ApiGateway::RestApi")
        self.routes = {
            f"{method.upper()} {path}": route
            for path, methods in self.api["Body"]["paths"].items()
            for method, route in methods.items()
        }

    def all(self, kind: str) -> list[Json]:
        return [self.resources[name] for name, resource in self.made.items() if resource["Type"] == kind]

    def one(self, kind: str) -> Json:
        (only,) = self.all(kind)
        return only

    def authorizer(self, route: str) -> str | None:
        """The kind of authorizer on a route of the REST API."""
        schemes = self.api["Body"]["components"]["securitySchemes"]
        # SAM marks an open route with a scheme that it never defines.
        (name,) = [name for requirement in self.routes[route].get("security") or [["NONE"]] for name in requirement]
        return schemes.get(name, {}).get("x-amazon-apigateway-authtype")

    def throttle(self, route: str) -> tuple[float, int]:
        """The rate and the burst of a route of the REST API."""
        method, path = route.split()
        settings = self.one("AWS::ApiGateway::Stage")["MethodSettings"]
        by_route = {(setting["HttpMethod"], setting["ResourcePath"]): setting for setting in settings}
        setting = by_route.get((method, "/" + path.replace("/", "~1")), by_route["*", "/*"])
        return float(setting["ThrottlingRateLimit"]), setting["ThrottlingBurstLimit"]

    def policies(self, role: str = "Role") -> list[Json]:
        assert not self.all("AWS::IAM::Policy") + self.all("AWS::IAM::ManagedPolicy")
        assert "ManagedPolicyArns" not in self.resources[role]
        attached = [policy for policy in self.all("AWS::IAM::RolePolicy") if policy["RoleName"] == f"<{role}>"]
        return [policy["PolicyDocument"] for policy in self.resources[role]["Policies"] + attached]

    def statements(self, role: str = "Role") -> list[Json]:
        return [statement for policy in self.policies(role) for statement in policy["Statement"]]

    def grants(self, role: str = "Role") -> set[tuple[str, str]]:
        return {(a, r) for s in self.statements(role) for a in listed(s["Action"]) for r in listed(s["Resource"])}

    def granted(self, action: str, role: str = "Role") -> set[str]:
        return {resource for allowed, resource in self.grants(role) if allowed == action}

    def allows(self, action: str, arn: str, role: str = "Role", context: dict[str, str] | None = None) -> bool:
        """Whether IAM would allow a request that is made in the resource's own Region."""
        _, _, _, region, account, _ = arn.split(":", 5)
        context = {"aws:RequestedRegion": region, "aws:ResourceAccount": account, **(context or {})}
        return any(
            any(fnmatchcase(action, pattern) for pattern in listed(statement["Action"]))
            and any(fnmatchcase(arn, pattern) for pattern in listed(statement["Resource"]))
            and conditions_hold(statement, context)
            for statement in self.statements(role)
        )

    def _enabled(self, section: str) -> Json:
        entries = self.template[section].items()
        return {name: entry for name, entry in entries if "Condition" not in entry or self._holds(entry["Condition"])}

    def _holds(self, condition: str | Json) -> bool:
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

    def _reference(self, reference: str) -> Any:
        if reference in self._known:
            return self._known[reference]
        name, _, attribute = reference.partition(".")
        assert name in self.made, f"{name} is used, but not made with these parameters"
        self._used.add(name)
        kind = self.made[name]["Type"]
        if kind == "AWS::DynamoDB::Table" and attribute == "Arn":
            return f"{TABLE}<{name}>"
        if kind == "AWS::S3::Bucket" and attribute == "Arn":
            return f"arn:aws:s3:::{self._reference(name)}"
        if kind in NAMED_BY_TEMPLATE and not attribute:
            node = self.made[name]["Properties"]
            for step in NAMED_BY_TEMPLATE[kind]:
                node = node[step]
            return self._resolve(node)
        return f"<{reference}>"

    def _resolve(self, node: Any) -> Any:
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
            case {"Fn::Join": [str(delimiter), items]}:
                return delimiter.join(self._resolve(items))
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
