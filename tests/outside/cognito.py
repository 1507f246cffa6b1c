"""A stand-in for a Cognito pool's OAuth endpoints. Each app client behaves as its properties in the template say."""

import base64
import hashlib
import secrets
import time
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt

from conftest import Handler, Json


@dataclass
class Pool:
    issuer: str = ""
    # CloudFormation's properties of each app client, by its id.
    clients: dict[str, Json] = field(default_factory=dict)
    resource_servers: list[str] = field(default_factory=list)
    # The attributes of each person who is enabled.
    people: dict[str, dict[str, str]] = field(default_factory=dict)
    # Managed login binds a token to the resource that was asked for. The classic pages do not.
    is_managed_login: bool = False
    is_down: bool = False
    key: str = field(default_factory=lambda: secrets.token_hex(32))
    codes: dict[str, Json] = field(default_factory=dict)
    refresh_tokens: dict[str, Json] = field(default_factory=dict)

    def token(self, person: str, client_id: str, **claims: object) -> str:
        """An access token. Like Cognito's, it holds none of the person's attributes."""
        usual = {"iss": self.issuer, "sub": person, "client_id": client_id, "token_use": "access", "scope": "openid"}
        given = usual | {"exp": int(time.time()) + 3600} | claims
        return jwt.encode({name: value for name, value in given.items() if value is not None}, self.key)

    def verify(self, authorization: str | None) -> Json | None:
        """The claims of a header's token, if this pool signed it and it has not expired."""
        try:
            return jwt.decode((authorization or "").removeprefix("Bearer "), self.key, ["HS256"], {"verify_aud": False})
        except jwt.InvalidTokenError:
            return None

    def allows(self, request: Json) -> bool:
        client = self.clients.get(request.get("client_id", ""))
        return (
            client is not None
            and request.get("response_type") in client["AllowedOAuthFlows"]
            and request.get("redirect_uri") in client["CallbackURLs"]
            and set(request.get("scope", "").split()) <= set(client["AllowedOAuthScopes"])
            and request.get("resource") in [None, *self.resource_servers]
            and request.get("code_challenge_method") == "S256"
        )

    def redeem(self, form: Json) -> Json | None:
        """Tokens for a code or a refresh token."""
        if form["grant_type"] == "refresh_token":
            grant = self.refresh_tokens.get(form["refresh_token"])
        else:
            grant = self.codes.pop(form["code"], None)
            digest = hashlib.sha256(form["code_verifier"].encode()).digest()
            proof = (base64.urlsafe_b64encode(digest).decode().rstrip("="), form["redirect_uri"])
            if grant and proof != (grant["code_challenge"], grant["redirect_uri"]):
                return None
        if not grant or grant["client_id"] != form.get("client_id") or grant["username"] not in self.people:
            return None
        client = self.clients[grant["client_id"]]
        audience = grant.get("resource") if self.is_managed_login else None
        scope = grant.get("scope") or " ".join(client["AllowedOAuthScopes"])
        access_token = self.token(grant["username"], grant["client_id"], aud=audience, scope=scope)
        tokens = {"access_token": access_token, "token_type": "Bearer", "expires_in": 3600}
        if "code" in form or "RefreshTokenRotation" in client:
            self.refresh_tokens.pop(form.get("refresh_token", ""), None)
            tokens["refresh_token"] = refresh_token = secrets.token_hex()
            self.refresh_tokens[refresh_token] = grant
        return tokens


class SignInPages(Handler):
    pool: Pool

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        if url.path == "/oauth2/authorize":
            page = f"/login?{url.query}" if self.pool.allows(dict(parse_qsl(url.query))) else "/error"
            self.begin(302, {"Location": f"http://{self.headers['Host']}{page}"})
        elif url.path in ("/login", "/error"):
            self.begin(200, {"Content-Type": "text/html"})
        elif url.path == "/oauth2/userInfo":
            self.user_info()
        else:
            self.send_json(404, {})

    def do_POST(self) -> None:
        url = urlsplit(self.path)
        form = dict(parse_qsl(url.query) + parse_qsl(self.body().decode()))
        if url.path == "/login" and self.pool.allows(form):
            code = secrets.token_hex()
            self.pool.codes[code] = form
            self.begin(302, {"Location": f"{form['redirect_uri']}?{urlencode({'code': code, 'state': form['state']})}"})
        elif url.path == "/oauth2/token" and (tokens := self.pool.redeem(form)):
            self.send_json(200, tokens)
        else:
            self.send_json(400, {"error": "invalid_grant"})

    def user_info(self) -> None:
        claims = self.pool.verify(self.headers["Authorization"])
        if self.pool.is_down:
            self.send_json(503, {})
        elif not claims or claims["sub"] not in self.pool.people:
            self.send_json(401, {"error": "invalid_token"})
        else:
            # Of the two documented defaults, this is the narrower.
            readable = self.pool.clients[claims["client_id"]].get("ReadAttributes", ["email"])
            attributes = {name: value for name, value in self.pool.people[claims["sub"]].items() if name in readable}
            self.send_json(200, {"sub": claims["sub"], **attributes})
