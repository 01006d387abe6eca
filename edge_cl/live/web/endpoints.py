"""Serve plain functions: their annotations say what a request must hold, and what it gets."""

import asyncio
import inspect
import json
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Annotated, Any, NewType, get_type_hints
from urllib.parse import parse_qsl

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from edge_cl.errors import EdgeCLError, UnreadableImageError
from edge_cl.live.errors import NotFoundError, NotYetError, TryAgainError
from edge_cl.live.web.bodies import LARGEST_IMAGE, LARGEST_JSON, Bodies

ImageFile = NewType("ImageFile", bytes)
ModelName = Annotated[str, msgspec.Meta(description="Needed where run was given several.")]
MOST_REQUESTS = 32
STATUSES = {TryAgainError: 503, NotYetError: 409, NotFoundError: 404}


class Endpoint:
    """Of the function's parameters, `site` is the service and `served` the model that is named.

    `image` or `body` is the request's body, and the others are in its query.
    """

    def __init__(
        self, method: str, path: str, function: Callable[..., Any], media_type: str
    ) -> None:
        self.method, self.path, self.function, self.media_type = method, path, function, media_type
        self.hints = hints = get_type_hints(function, include_extras=True)
        fields: list[Any] = [("model", ModelName | None, None)] if "served" in hints else []
        for name, parameter in inspect.signature(function).parameters.items():
            if name not in ("site", "served", "image", "body"):
                default = () if parameter.default is parameter.empty else (parameter.default,)
                fields.append((name, hints[name], *default))
        self.query = msgspec.defstruct("Query", fields, kw_only=True)

    def arguments(self, query: bytes) -> dict[str, Any]:
        try:
            pairs = parse_qsl(query.decode(), keep_blank_values=True, errors="strict")
        except UnicodeError:
            raise EdgeCLError("The query is not valid text. Escape it as UTF-8.") from None
        known, names = self.query.__struct_fields__, [name for name, _ in pairs]
        for name in names:
            # A misspelt one would otherwise be passed over in silence.
            if name not in known:
                takes = ", ".join(known) or "none"
                raise EdgeCLError(f"{self.path} has no parameter {name!r}. It takes {takes}.")
            if names.count(name) > 1:
                raise EdgeCLError(f"The parameter {name!r} is given more than once.")
        try:
            return msgspec.structs.asdict(msgspec.convert(dict(pairs), self.query, strict=False))
        except msgspec.ValidationError as error:
            raise EdgeCLError(f"The query of {self.path} cannot be used: {error}.") from error

    def call(self, site: Any, arguments: dict[str, Any], content: bytes) -> Response:
        if "site" in self.hints:
            arguments["site"] = site
        if "served" in self.hints:
            arguments["served"] = site.live.models.named(arguments.pop("model"))
        if "image" in self.hints:
            arguments["image"] = content
        if "body" in self.hints:
            try:
                arguments["body"] = msgspec.json.decode(content, type=self.hints["body"])
            except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
                raise EdgeCLError(f"The body cannot be used: {error}.") from error
        result = self.function(**arguments)
        if isinstance(result, Response):
            return result
        encoded = result if isinstance(result, bytes) else msgspec.json.encode(result)
        return Response(encoded, media_type=self.media_type)


@dataclass
class Dispatcher:
    """Reads requests on the event loop, and carries them out on threads."""

    site: Any
    bodies: Bodies
    threads: Executor
    _under_way: int = 0

    async def respond(self, endpoints: Mapping[str, Endpoint], request: Request) -> Response:
        endpoint = endpoints[request.method.replace("HEAD", "GET")]
        self._under_way += 1
        try:
            if self._under_way > MOST_REQUESTS:
                raise TryAgainError(f"{MOST_REQUESTS} requests are under way. Send this again.")
            return await self._carry_out(endpoint, request)
        except UnreadableImageError as error:
            is_form = request.headers.get("content-type", "").startswith("multipart/")
            hint = " Send the file itself as the body, not a form." if is_form else ""
            return refusal(400, f"The image cannot be used: {error}.{hint}")
        except EdgeCLError as error:
            status = STATUSES.get(type(error), 400)
            return refusal(status, str(error), {"retry-after": "1"} if status == 503 else None)
        except ClientDisconnect:
            return refusal(400, "The body was cut short.")
        finally:
            self._under_way -= 1

    async def _carry_out(self, endpoint: Endpoint, request: Request) -> Response:
        arguments, content = endpoint.arguments(request.scope["query_string"]), b""
        async with AsyncExitStack() as stack:
            if "image" in endpoint.hints or "body" in endpoint.hints:
                most = LARGEST_IMAGE if "image" in endpoint.hints else LARGEST_JSON
                content = await stack.enter_async_context(self.bodies.holding(request, most))
            return await asyncio.get_running_loop().run_in_executor(
                self.threads, endpoint.call, self.site, arguments, content
            )


def refusal(status: int, problem: str, headers: Mapping[str, str] | None = None) -> Response:
    return Response(json.dumps({"error": problem}), status, headers, "application/json")


async def explain(request: Request, error: Exception) -> Response:
    """For the errors that are not the product's own."""
    if not isinstance(error, HTTPException):
        return refusal(500, "edge-cl run met a fault of its own. Its log has the details.")
    is_astray = error.status_code in (404, 405)
    problem = f"There is no {request.method} {request.scope['path']}. See /openapi.json."
    return refusal(error.status_code, problem if is_astray else error.detail, error.headers)
