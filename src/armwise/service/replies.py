"""What route handlers share."""

from typing import Any, TypeAlias
from urllib.parse import unquote_to_bytes

import msgspec
from litestar import Request, Response

from armwise.service.service import Service

Call: TypeAlias = Request[Any, Any, Any]
Reply: TypeAlias = Response[bytes]


def service_of(request: Call) -> Service:
    service: Service = request.app.state.service
    return service


def body_of(request: Call) -> bytes:
    """The body that the gate has read."""
    scope: Any = request.scope
    return bytes(scope["body"])


def last_segments(request: Call, count: int) -> list[str]:
    """The end of the path as it was sent: an id may hold an encoded slash, which the router has decoded."""
    segments = request.scope["raw_path"].partition(b"?")[0].split(b"/")[-count:]
    texts = [unquote_to_bytes(segment).decode() for segment in segments]
    if not all(texts) or "\0" in "".join(texts):
        raise ValueError("an id in the path is empty or holds a NUL")
    return texts


def as_json(message: Any, status: int = 200) -> Reply:
    content = message if isinstance(message, bytes) else msgspec.json.encode(message)
    return Response(content, status_code=status, media_type="application/json")
