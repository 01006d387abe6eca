"""Keep out other web sites and, where there is a token, everyone who lacks it."""

import hmac
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from edge_cl.live.web.endpoints import refusal

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob: data:; "
    "media-src 'self' blob:; connect-src 'self'; font-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'"
)
HEADERS = [
    (b"content-security-policy", POLICY.encode()),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cache-control", b"no-store"),  # No picture may reach a browser's disk.
]


class Guard:
    def __init__(self, app: ASGIApp, token: str | None, public: set[str]) -> None:
        """`public` are the paths that hold nothing of the user's."""
        self._app, self._token, self._public = app, token, public

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *HEADERS]
            await send(message)

        await (self._refusal(scope) or self._app)(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "localhost").lower()
        # A site can point its own name at this machine. It cannot know the token.
        if not (self._token or _names_this_machine(host)):
            return refusal(403, "Open this as localhost. Under another name it needs a --token.")
        if scope["path"] in self._public:
            return None
        is_own_origin = headers.get("origin", "").lower() in (
            "",
            f"http://{host}",
            f"https://{host}",
        )
        # A browser sends no Origin for a picture that another site embeds.
        if not is_own_origin or headers.get("sec-fetch-site") in ("cross-site", "same-site"):
            return refusal(403, "Another web site may not use this service.")
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if self._token and not (
            scheme.lower() == "bearer"
            and hmac.compare_digest(given.strip().encode(), self._token.encode())
        ):
            problem = "The token is missing or wrong. Send the header Authorization: Bearer TOKEN."
            return refusal(401, problem, {"www-authenticate": "Bearer"})
        return None


def _names_this_machine(host: str) -> bool:
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or ip_address(name).is_loopback
    except ValueError:
        return False
