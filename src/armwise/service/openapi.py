"""The OpenAPI document. Handlers decode bodies themselves, so Litestar could not tell their types."""

import functools
import re
from typing import Any

import msgspec
from litestar import get

import armwise
from armwise.service.replies import Reply, as_json
from armwise.service.routes import ROUTES

_PARAMETER = re.compile(r"\{(\w+):\w+\}")


class Fault(msgspec.Struct):
    code: str
    message: str


class Failure(msgspec.Struct):
    error: Fault


@get("/openapi.json")
async def openapi() -> Reply:
    return as_json(_document())


@functools.cache
def _document() -> dict[str, Any]:
    kinds = [Failure, *(route.opt[side] for route in ROUTES for side in ("takes", "gives") if side in route.opt)]
    schemas, components = msgspec.json.schema_components(kinds, ref_template="#/components/schemas/{name}")
    content: dict[Any, dict[str, Any]] = {
        kind: {"application/json": {"schema": schema}} for kind, schema in zip(kinds, schemas, strict=True)
    }
    paths: dict[str, dict[str, Any]] = {}
    for route in ROUTES:
        (path,), (method,) = route.paths, route.http_methods
        gives = content.get(route.opt.get("gives"), {} if route.status_code == 204 else {route.media_type: {}})
        operation: dict[str, Any] = {
            "operationId": route.handler_name,
            "summary": route.fn.__doc__,
            "parameters": [
                {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
                for name in _PARAMETER.findall(path)
            ],
            "responses": {
                str(route.status_code): {"description": "Done.", "content": gives},
                "default": {"description": "Refused. After a 503, repeat the call.", "content": content[Failure]},
            },
        }
        if "takes" in route.opt:
            operation["requestBody"] = {"required": True, "content": content[route.opt["takes"]]}
        paths.setdefault(_PARAMETER.sub(r"{\1}", path), {})[method.lower()] = operation
    return {
        "openapi": "3.1.0",
        "info": {"title": "armwise", "version": armwise.__version__},
        "paths": paths,
        "components": {"schemas": components, "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}},
        "security": [{"key": []}, {}],
    }
