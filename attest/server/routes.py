"""A route, as both the server and its OpenAPI document see it."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import msgspec
from msgspec import Struct

from attest.model.http_api import messages as api
from attest.version import __version__

_REFUSALS = {
    "400": "The request cannot be read, or the log refuses it",
    "401": "No token, or one that is unknown or revoked",
    "403": "The token or the signing key lacks the right",
    "404": "There is no such thing",
    "409": "The log does not match what the client says of it",
    "413": "The request is too large",
    "429": "Too many requests",
    "503": "The database or the bucket cannot be reached",
}


class Nothing(Struct, frozen=True):
    pass


class Raw(Struct, frozen=True):
    content: bytes
    media_type: str
    headers: dict[str, str] = {}


class Route(Struct, frozen=True):
    """`handle` takes the grant, `query` (with the path's parameters) and the `body`, if there is one."""

    path: str
    summary: str
    handle: Callable[..., Any]
    query: Any = Nothing
    body: Any = None
    reply: Any = None
    public: bool = False


def openapi(routes: Sequence[Route]) -> dict[str, Any]:
    types = list(
        dict.fromkeys([api.Refusal, *(e for each in routes for e in (each.query, each.body, each.reply) if e)])
    )
    references, components = msgspec.json.schema_components(types, ref_template="#/components/schemas/{name}")
    schema_of = dict(zip(types, references, strict=True))

    def content(kind: Any) -> dict[str, Any]:
        return {"content": {"application/json": {"schema": schema_of[kind]}} if kind else {"*/*": {}}}

    paths: dict[str, dict[str, Any]] = {}
    for route in routes:
        path, query = route.path.replace(":path}", "}"), components[route.query.__name__]
        in_path = re.findall(r"\{(\w+)\}", path)
        parameters = [
            {
                "name": name,
                "in": "path" if name in in_path else "query",
                "required": name in query.get("required", ()),
                "schema": each["anyOf"][0] if "anyOf" in each else each,
            }
            for name, each in query["properties"].items()
        ]
        responses = {code: {"description": text, **content(api.Refusal)} for code, text in _REFUSALS.items()}
        paths.setdefault(path, {})["post" if route.body else "get"] = {
            "summary": route.summary,
            "parameters": parameters,
            "responses": {"200": {"description": "Done", **content(route.reply)}, **responses},
            **({"requestBody": {"required": True, **content(route.body)}} if route.body else {}),
            **({"security": []} if route.public else {}),
        }
    for route in routes:
        components.pop(route.query.__name__, None)
    return {
        "openapi": "3.1.0",
        "info": {"title": "attest", "version": __version__},
        "security": [{"token": []}],
        "paths": paths,
        "components": {"schemas": components, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }
