"""What every call passes first: who may call, how much may be sent, and how many calls may wait."""

import base64
import binascii
import codecs
import hmac
import ipaddress
import re
import time
from collections.abc import Awaitable, Callable
from typing import Any

import msgspec

from armwise.service.errors import Refusal, Unavailable, report
from armwise.service.messages import MAX_BODY, MAX_BULK_BODY, NAME, Receipt, Reward, decode
from armwise.service.metrics import Metrics
from armwise.service.service import Service

Scope = dict[str, Any]
Send = Callable[[dict[str, Any]], Awaitable[None]]
Receive = Callable[[], Awaitable[dict[str, Any]]]
App = Callable[[Any, Any, Any], Awaitable[None]]

MAX_WAITING_BYTES = 128 << 20
_HOT = re.compile(rf"/v1/bandits/({NAME.pattern})/(rank|reward)")
_BULK = re.compile(r"/v1/bandits/[^/]+(/items|/rank/batch|/reward/batch)?")
_LOCAL_HOST = re.compile(rb"(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?", re.IGNORECASE)
_JSON = (b"content-type", b"application/json")
_CODES = {
    400: "BadRequest",
    401: "Unauthorized",
    403: "Forbidden",
    404: "NotFound",
    405: "MethodNotAllowed",
    409: "Conflict",
    413: "TooLarge",
    503: "Unavailable",
}
_ADVICE = {401: {"www-authenticate": 'Basic realm="armwise"'}, 503: {"retry-after": "1"}}


def is_loopback(address: str) -> bool:
    return ipaddress.ip_address(address).is_loopback


def error_reply(error: Exception) -> tuple[int, dict[str, str], bytes]:
    """A status, headers and body."""
    if not isinstance(error, ValueError):
        report("a call failed", error)
        error = Refusal(500, "armwise failed; the server's log says where")
    status = error.status if isinstance(error, Refusal) else 400
    body = {"error": {"code": _CODES.get(status, "Error"), "message": str(error)}}
    return status, _ADVICE.get(status, {}), msgspec.json.encode(body)


async def reward_one(service: Service, name: str, body: bytes) -> bytes:
    return msgspec.json.encode(Receipt((await service.reward(name, [decode(body, Reward)]))[0]))


class Gate:
    """An ASGI app. It leaves the body in `scope["body"]`, and spares rank and reward calls the router's cost."""

    def __init__(self, app: App, service: Service, metrics: Metrics, key: str | None, max_waiting: int) -> None:
        self._app, self._service, self._metrics = app, service, metrics
        self._key, self._max_waiting = key.encode() if key else None, max_waiting
        self._waiting = self._waiting_bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, hot = time.perf_counter(), _HOT.fullmatch(scope["path"]) if scope["method"] == "POST" else None
        status, headers = 200, [_JSON]
        try:
            self._admit(scope, dict(scope["headers"]))
            body = await self._read(scope, receive)
            self._waiting += 1
            self._waiting_bytes += len(body)
            try:
                if hot is None:
                    await self._route(scope | {"body": body}, receive, send, started)
                    return
                name, call = hot.groups()
                reply = await (
                    self._service.rank(name, body) if call == "rank" else reward_one(self._service, name, body)
                )
            finally:
                self._waiting -= 1
                self._waiting_bytes -= len(body)
        except Exception as error:
            status, advice, reply = error_reply(error)
            headers += [(name.encode(), value.encode()) for name, value in advice.items()]
        self._metrics.count(hot[2] if hot else "other", status, time.perf_counter() - started)
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": reply})

    async def _route(self, scope: Scope, receive: Receive, send: Send, started: float) -> None:
        async def counting(message: dict[str, Any]) -> None:
            if message["type"] == "http.response.start":
                call = getattr(scope.get("route_handler"), "handler_name", "other")
                self._metrics.count(call, message["status"], time.perf_counter() - started)
            await send(message)

        await self._app(scope, receive, counting)

    def _admit(self, scope: Scope, headers: dict[bytes, bytes]) -> None:
        scheme, _, secret = headers.get(b"authorization", b"").partition(b" ")
        if self._key is None:
            # A page can have its own host name resolve to this machine.
            if not _LOCAL_HOST.fullmatch(headers.get(b"host", b"localhost")):
                raise Refusal(403, "without ARMWISE_API_KEY, call this server as localhost or 127.0.0.1")
        elif scheme.lower() == b"bearer" and hmac.compare_digest(secret, self._key):  # noqa: SIM114 - two ways in
            return
        elif hmac.compare_digest(headers.get(b"ocp-apim-subscription-key", b""), self._key):
            return
        elif not hmac.compare_digest(_password(scheme, secret), self._key) and scope["path"] != "/health":
            raise Refusal(401, "send the key as 'Authorization: Bearer KEY'; in a browser, give it as the password")
        # What is left is what a browser would send on behalf of any page.
        origin, site = headers.get(b"origin"), headers.get(b"sec-fetch-site", b"none")
        is_link = scope["method"] == "GET" and headers.get(b"sec-fetch-dest") == b"document"
        is_foreign = origin is not None and origin.partition(b"://")[2] != headers.get(b"host")
        if is_foreign or (site not in (b"none", b"same-origin") and not is_link):
            raise Refusal(403, "web pages on other sites may not call this server")

    async def _read(self, scope: Scope, receive: Receive) -> bytes:
        parts, size = [], 0
        try:
            while True:
                message = await receive()
                if message["type"] != "http.request":
                    raise ValueError("the body was cut short")
                parts.append(message["body"])
                size += len(parts[-1])
                self._waiting_bytes += len(parts[-1])
                if size > MAX_BODY:
                    limit = MAX_BULK_BODY if _BULK.fullmatch(scope["path"]) else MAX_BODY
                    if size > limit:
                        raise Refusal(413, f"this call's body is limited to {limit >> 20} MiB")
                if self._waiting >= self._max_waiting or self._waiting_bytes > MAX_WAITING_BYTES:
                    self._shed(scope)
                if not message.get("more_body"):
                    return b"".join(parts).removeprefix(codecs.BOM_UTF8)
        finally:
            self._waiting_bytes -= size

    def _shed(self, scope: Scope) -> None:
        """Rewards have twice the room: a decision can be done without, but a lost reward teaches something false."""
        if scope["path"].endswith(("/reward", "/reward/batch", "/activate")):
            if self._waiting < 2 * self._max_waiting and self._waiting_bytes <= 2 * MAX_WAITING_BYTES:
                return
            self._service.writer.pause_waits()
        elif scope["path"] in ("/health", "/metrics"):
            return
        raise Unavailable("the server is overloaded")


def _password(scheme: bytes, secret: bytes) -> bytes:
    try:
        return base64.b64decode(secret).partition(b":")[2] if scheme.lower() == b"basic" else b""
    except binascii.Error:
        return b""
