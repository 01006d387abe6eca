"""Describe the endpoints in OpenAPI 3.1, from the annotations that they are served by."""

import inspect
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import msgspec

from edge_cl.live.web.documents import Refusal
from edge_cl.live.web.endpoints import Endpoint

JSON = "application/json"
BINARY = {"type": "string", "format": "binary"}
REFUSALS = {
    400: "The input cannot be used, or the model refuses the change.",
    401: "The token is missing or wrong.",
    403: "The request came from another web site.",
    404: "There is no such model or frame.",
    408: "The body came too slowly.",
    409: "The model has no classes yet, or the queue is full.",
    413: "The body is too large.",
    503: "The service is busy or stopping. Send the request again.",
}


def describe(endpoints: Sequence[Endpoint], *, has_token: bool) -> dict[str, Any]:
    schemas: dict[str, Any] = {}

    def content(kind: Any) -> dict[str, Any]:
        (schema,), parts = msgspec.json.schema_components(
            [kind], ref_template="#/components/schemas/{name}"
        )
        schemas.update(parts)
        return {JSON: {"schema": schema}}

    refusals = {
        str(status): {"description": text, "content": content(Refusal)}
        for status, text in REFUSALS.items()
    }
    paths: dict[str, dict[str, Any]] = {}
    for endpoint in endpoints:
        hints, media_type = endpoint.hints, endpoint.media_type
        result = (
            content(hints["return"]) if media_type == JSON else {media_type: {"schema": BINARY}}
        )
        summary, _, description = (inspect.getdoc(endpoint.function) or "").partition("\n\n")
        operation = {
            "operationId": endpoint.function.__name__,
            "summary": summary,
            "description": description,
            "parameters": _parameters(endpoint),
            "responses": {"200": {"description": "Done.", "content": result}} | refusals,
        }
        if "image" in hints:
            image = {"application/octet-stream": {"schema": BINARY}}
            operation["requestBody"] = {"required": True, "content": image}
        elif "body" in hints:
            operation["requestBody"] = {"required": True, "content": content(hints["body"])}
        paths.setdefault(endpoint.path, {})[endpoint.method.lower()] = operation
    return {
        "openapi": "3.1.0",
        "info": {"title": "edge-cl run", "version": version("edge-cl")},
        "paths": paths,
        "security": [{"token": []}] if has_token else [],
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _parameters(endpoint: Endpoint) -> list[dict[str, Any]]:
    query = msgspec.json.schema(endpoint.query)["$defs"]["Query"]
    return [
        {
            "name": name,
            "in": "query",
            "required": name in query["required"],
            # A query has no null: an optional parameter is left out.
            "schema": schema["anyOf"][0] if "anyOf" in schema else schema,
        }
        for name, schema in query["properties"].items()
    ]
