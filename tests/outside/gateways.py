"""Stand-ins for the stack's two gateways. Their routes, authorizers and variables are the transformed template's."""

import json
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from cognito import Pool, SignInPages
from conftest import Handler, Json, listening
from function import END_OF_HEAD, Function, running
from stack import ACCOUNT, POOL, REGION, Stack

# The one IAM identity that the REST API knows.
CALLER = {"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy"}


@dataclass
class Deployment:
    stack: Stack
    function: Function
    pool: Pool
    # The loopback address that stands for each of AWS's.
    addresses: dict[str, str]

    def local(self, text: str) -> str:
        for real, loopback in self.addresses.items():
            text = text.replace(real, loopback)
        return text

    def output(self, name: str) -> str:
        return self.local(self.stack.outputs[name])


class Gateway(Handler):
    deployment: Deployment

    def do_GET(self) -> None:
        self.route("")

    def do_POST(self) -> None:
        self.route(self.body().decode())

    def route(self, body: str) -> None:
        raise NotImplementedError

    def forward(self, event: Json, variables: dict[str, str], *, is_streamed: bool = False) -> None:
        stage_variables = {name: self.deployment.local(value) for name, value in variables.items()}
        reply = self.deployment.function.invoke({**event, "stageVariables": stage_variables})
        if reply.is_streamed != is_streamed:
            self.send_json(500, {"message": "Internal server error"})
            return
        head, _, stream = reply.payload.partition(END_OF_HEAD)
        response = json.loads(head)
        headers = response["headers"]
        if "www-authenticate" in headers:
            headers["x-amzn-remapped-www-authenticate"] = headers.pop("www-authenticate")
        self.begin(response["statusCode"], headers)
        self.wfile.write(stream if is_streamed else response["body"].encode())


class RestApi(Gateway):
    """It takes no Cognito token: the page's routes only refuse."""

    def route(self, body: str) -> None:
        stack = self.deployment.stack
        stage = stack.one("AWS::ApiGateway::Stage")
        path = self.path.removeprefix(f"/{stage['StageName']}")
        route = f"{self.command} {path}"
        if path == self.path or route not in stack.routes:
            self.send_json(403, {"message": "Missing Authentication Token"})
        elif stack.authorizer(route) == "cognito_user_pools":
            self.send_json(401, {"message": "Unauthorized"})
        elif stack.authorizer(route) == "awsSigv4" and not self.is_signed(body):
            self.send_json(403, {"message": "The signature is missing or does not match"})
        else:
            identity = {"userArn": f"arn:aws:iam::{ACCOUNT}:user/alice"} if stack.authorizer(route) else {}
            context = {"stage": stage["StageName"], "identity": identity}
            event = {"httpMethod": self.command, "resource": path, "path": path, "requestContext": context}
            mode = stack.routes[route]["x-amazon-apigateway-integration"].get("responseTransferMode")
            request = {"headers": dict(self.headers), "body": body}
            self.forward(event | request, stage["Variables"], is_streamed=mode == "STREAM")

    def is_signed(self, body: str) -> bool:
        given = re.search(r"SignedHeaders=([^,]+), ?Signature=(\w+)", self.headers["Authorization"] or "")
        if not given:
            return False
        headers = {name: self.headers[name] for name in given[1].split(";")}
        request = AWSRequest(self.command, f"http://{self.headers['Host']}{self.path}", headers, body.encode())
        request.context["timestamp"] = self.headers["X-Amz-Date"]
        signer = SigV4Auth(Credentials(*CALLER.values()), "execute-api", REGION)
        return given[2] == signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request)


class HttpApi(Gateway):
    def route(self, body: str) -> None:
        stack = self.deployment.stack
        stage = stack.one("AWS::ApiGatewayV2::Stage")
        assert stage["StageName"] == "$default", "any other stage would be in the path"
        route = next(filter(self.matches, stack.all("AWS::ApiGatewayV2::Route")), None)
        if route is None:
            self.send_json(404, {"message": "Not Found"})
            return
        context = {"stage": "$default", "domainName": "id.execute-api", "http": {"method": self.command}}
        if route["AuthorizationType"] == "JWT":
            claims = self.claims(stack.resources[route["AuthorizerId"].strip("<>")]["JwtConfiguration"])
            if claims is None:
                self.send_json(401, {"message": "Unauthorized"}, {"WWW-Authenticate": "Bearer"})
                return
            scopes = route.get("AuthorizationScopes")
            if scopes and set(scopes).isdisjoint(claims.get("scope", "").split()):
                self.send_json(403, {"message": "Forbidden"})
                return
            context["authorizer"] = {"jwt": {"claims": {name: str(value) for name, value in claims.items()}}}
        event = {
            "version": stack.one("AWS::ApiGatewayV2::Integration")["PayloadFormatVersion"],
            "routeKey": route["RouteKey"],
            "rawPath": self.path,
            "headers": {name.lower(): value for name, value in self.headers.items()},
            "requestContext": context,
            "body": body,
        }
        self.forward(event, stage["StageVariables"])

    def matches(self, route: Json) -> bool:
        method, path = route["RouteKey"].split()
        pattern = ".+".join(map(re.escape, re.split(r"\{\w+\+\}", path)))
        return method in ("ANY", self.command) and bool(re.fullmatch(pattern, self.path))

    def claims(self, authorizer: Json) -> Json | None:
        claims = self.deployment.pool.verify(self.headers["Authorization"])
        if not claims or claims["iss"] != authorizer["Issuer"]:
            return None
        # The gateway looks at client_id only where there is no aud.
        return claims if claims.get("aud", claims.get("client_id")) in authorizer["Audience"] else None


@contextmanager
def deployed(
    binary: Path, folder: Path, parameters: dict[str, str], config: str, variables: dict[str, str]
) -> Iterator[Deployment]:
    """Runs the stack on loopback. `variables` point its function at stand-ins for DynamoDB and Claude."""
    rest_api, http_api, sign_in_pages = (type(kind.__name__, (kind,), {}) for kind in (RestApi, HttpApi, SignInPages))
    with ExitStack() as cleanup:
        rest_url, http_url, sign_in_url = (
            cleanup.enter_context(listening(s)) for s in (rest_api, http_api, sign_in_pages)
        )
        assigned = {"ConnectorApi.ApiEndpoint": http_url, "PageClient": "page1", "ConnectorClient": "connector1"}
        stack = Stack({"Tables": "Orders,Customers,Products", **parameters}, assigned | {"UserPool": POOL})
        addresses = {stack.outputs["Url"]: f"{rest_url}/v1/", stack.outputs["SignInUrl"]: sign_in_url}

        (folder / "layer.toml").write_text(config)
        in_place = {"DYNASK_CONFIG": str(folder / "layer.toml"), "DYNASK_API_KEY_SECRET": ""}
        function = cleanup.enter_context(running([binary], folder, stack.variables | in_place | variables))
        pool = Pool(issuer=f"https://cognito-idp.{REGION}.amazonaws.com/{POOL}")
        deployment = Deployment(stack, function, pool, addresses)
        for name in {"PageClient", "ConnectorClient"} & set(stack.resources):
            pool.clients[assigned[name]] = json.loads(deployment.local(json.dumps(stack.resources[name])))
        pool.resource_servers = [server["Identifier"] for server in stack.all("AWS::Cognito::UserPoolResourceServer")]

        rest_api.deployment = http_api.deployment = deployment
        sign_in_pages.pool = pool
        yield deployment
