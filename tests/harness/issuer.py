"""A stand-in OAuth issuer, at which one person is always signed in and agrees to everything."""

import hashlib
import json
import secrets
import time
from base64 import b64decode, urlsafe_b64encode
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote_plus, urlencode

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa
from jwt.algorithms import RSAAlgorithm

from harness import web

AUDIENCE = "plumbline-api"
PERSON = "auth0|ann"
SECRETS = {"pages": "s3cret +/~%"}
KEY = rsa.generate_private_key(public_exponent=65537, key_size=2048)

Fields = dict[str, str]


@dataclass
class Issuer:
    """Like Entra, it may neither register clients nor list PKCE, and want long scope names."""

    is_like_entra: bool
    url: str = ""
    next_token_is_expired: bool = False
    asked: list[Fields] = field(default_factory=list)
    grant_types: list[str] = field(default_factory=list)
    _grants: dict[str, Fields] = field(default_factory=dict)

    @property
    def settings(self) -> Fields:
        return {
            "PLUMBLINE_OAUTH_ISSUER": self.url,
            "PLUMBLINE_OAUTH_AUDIENCE": AUDIENCE,
            "PLUMBLINE_OAUTH_PROVIDER": "entra" if self.is_like_entra else "",
        }

    def metadata(self) -> Mapping[str, object]:
        extras = {
            "registration_endpoint": f"{self.url}/register",
            "code_challenge_methods_supported": ["S256"],
        }
        return {
            "issuer": self.url,
            "authorization_endpoint": f"{self.url}/authorize",
            "token_endpoint": f"{self.url}/token",
            "jwks_uri": f"{self.url}/keys",
            "response_types_supported": ["code"],
            "subject_types_supported": ["public"],
            "id_token_signing_alg_values_supported": ["RS256"],
            **({} if self.is_like_entra else extras),
        }

    def authorize(self, request: Fields) -> str:
        """Where the browser goes next."""
        self.asked.append(request)
        answer = {"code": self._grant(request), "state": request.get("state", "")}
        return f"{request['redirect_uri']}?{urlencode(answer)}"

    def redeem(self, request: Fields) -> Mapping[str, object] | None:
        self.grant_types.append(request["grant_type"])
        grant = self._grants.pop(request.get("code") or request["refresh_token"])
        if "code" in request:
            proof = urlsafe_b64encode(hashlib.sha256(request["code_verifier"].encode()).digest())
            given = {**request, "code_challenge": proof.decode().rstrip("=")}
            bound = ("client_id", "redirect_uri", "resource", "code_challenge")
            if any(given[name] != grant[name] for name in bound):
                return None
        if request.get("client_secret") != SECRETS.get(grant["client_id"]):
            return None
        return {
            "access_token": self._token(grant["scope"]),
            "refresh_token": self._grant(grant),
            "token_type": "Bearer",
        }

    def _grant(self, request: Fields) -> str:
        handle = secrets.token_hex()
        self._grants[handle] = request
        return handle

    def _token(self, scope: str) -> str:
        expiry = time.time() + (-600 if self.next_token_is_expired else 600)
        self.next_token_is_expired = False
        short = " ".join(name.rpartition("/")[2] for name in scope.split() if "/" in name)
        scopes = {"scp": short} if self.is_like_entra else {"scope": scope}
        claims = {"iss": self.url, "aud": AUDIENCE, "sub": PERSON, "exp": int(expiry), **scopes}
        return jwt.encode(claims, KEY, "RS256", {"kid": "only"})


@contextmanager
def issuer(is_like_entra: bool = False) -> Iterator[Issuer]:
    state = Issuer(is_like_entra)

    class Endpoints(web.Handler):
        def do_GET(self) -> None:
            path, _, query = self.path.partition("?")
            if path == "/.well-known/openid-configuration":
                self.reply_json(200, state.metadata())
            elif path == "/keys":
                key = RSAAlgorithm.to_jwk(KEY.public_key(), as_dict=True)
                self.reply_json(200, {"keys": [{**key, "kid": "only"}]})
            elif path == "/authorize":
                self.reply(302, headers={"Location": state.authorize(dict(parse_qsl(query)))})
            else:
                self.reply_json(404, {})

        def do_POST(self) -> None:
            body = self.read_body().decode()
            if self.path == "/register":
                self.reply_json(201, {**json.loads(body), "client_id": "registered"})
            elif tokens := state.redeem({**dict(parse_qsl(body)), **self.credentials()}):
                self.reply_json(200, tokens)
            else:
                self.reply_json(400, {"error": "invalid_grant"})

        def credentials(self) -> Fields:
            pair = b64decode(self.headers.get("Authorization", "").removeprefix("Basic ")).decode()
            parts = map(unquote_plus, pair.split(":"))
            return dict(zip(("client_id", "client_secret"), parts, strict=True)) if pair else {}

    with web.serving(Endpoints) as state.url:
        yield state
