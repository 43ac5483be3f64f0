"""Who may call, and what bad input gets."""

import json

import httpx
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as some

from armwise.service.server import free_address

DEEP = "[" * 100_000 + "]" * 100_000
NESTED = '{"a":' * 40 + "1" + "}" * 40


def test_an_address_beyond_loopback_needs_a_key():
    with pytest.raises(ValueError, match="ARMWISE_API_KEY"):
        free_address("0.0.0.0", 0, has_key=False)


def test_a_port_in_use_is_refused(server):
    with pytest.raises(OSError, match="--port"):
        free_address("127.0.0.1", server.port, has_key=False)


def test_a_key_guards_all_but_health(keyed):
    with httpx.Client(base_url=keyed.url, trust_env=False) as http:
        for path in ("/", "/metrics", "/openapi.json", "/v1/bandits", "/v1/bandits/default/report"):
            assert http.get(path).status_code == 401
            assert http.get(path, auth=("anyone", "s3cret")).status_code == 200
        assert http.get("/health").status_code == 200
        for headers, status in (
            ({}, 401),
            ({"authorization": "Bearer wrong"}, 401),
            ({"authorization": b"Basic \xff"}, 401),
            ({"authorization": "Bearer s3cret", "host": "shop.example"}, 200),
            ({"ocp-apim-subscription-key": "s3cret"}, 200),
        ):
            assert http.post("/v1/bandits/default/rank", json={"actions": [1]}, headers=headers).status_code == status
        # A browser repeats the password for any page that asks.
        foreign = {"origin": "https://page.example"}
        assert http.put("/v1/bandits/default", auth=("", "s3cret"), headers=foreign).status_code == 403


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "https://page.example"},
        {"origin": "null"},
        {"origin": "http://127.0.0.1:1"},
        {"sec-fetch-site": "cross-site"},
        {"host": "page.example", "origin": "http://page.example"},
        {"host": "127.0.0.1.page.example"},
    ],
)
def test_web_pages_cannot_drive_a_keyless_server(bandit, headers):
    assert bandit.send("POST", "/rank", content='{"actions": [1]}', headers=headers).status_code == 403
    assert bandit.send("GET", headers=headers).status_code == 403
    assert bandit.status()["decisions"] == 0


def test_bad_input_gets_a_4xx_and_changes_nothing(server, bandit):
    before = bandit.status()
    for method, path, body, status, hint in [
        ("POST", "/rank", "", 400, "cannot read"),
        ("POST", "/rank", b'{"actions": ["\xff"]}', 400, "cannot read"),
        ("POST", "/rank", '{"action": [1]}', 400, "unknown field"),
        ("POST", "/rank", '{"actions": [1, "1"]}', 400, "twice"),
        ("POST", "/rank", '{"actions": [1], "exclude": [1]}', 400, "excluded"),
        ("POST", "/rank", '{"actions": [1], "context": {"x": 1e99}}', 400, "'x'"),
        ("POST", "/rank", '{"actions": [1], "event_id": "\\u0000"}', 400, "event_id"),
        ("POST", "/rank", json.dumps({"actions": ["x" * 257]}), 400, "256"),
        ("POST", "/rank", json.dumps({"actions": list(range(10_001))}), 400, "10000"),
        ("POST", "/rank", json.dumps({"actions": {"a": [1] * 2_000}, "context": [1] * 3_001}), 400, "5,000"),
        ("POST", "/rank", f'{{"actions": [1], "context": {NESTED}}}', 400, "32 levels"),
        ("POST", "/rank", f'{{"actions": [1], "context": {DEEP}}}', 400, "nested"),
        ("POST", "/rank/batch", f'{{"requests": [{DEEP}]}}', 400, "nested"),
        ("POST", "/rank", " " * (2**20 + 1), 413, "1 MiB"),
        ("POST", "/reward", '{"event_id": "e", "reward": NaN}', 400, "cannot read"),
        ("POST", "/reward", '{"event_id": "e", "reward": 1e31}', 400, "reward"),
        ("POST", "/activate", '{"event_id": "e"}', 404, "no event"),
        ("PUT", "", '{"policy": "linucv"}', 400, "did you mean"),
        ("PUT", "", '{"policy": "colin"}', 400, "graph"),
        ("PUT", "", '{"policy": "colin", "graph": "friends.csv"}', 400, "graph"),
        ("PUT", "", '{"holdout": 2}', 400, "holdout"),
        ("PUT", "/items", '{"items": "items.csv"}', 400, "items"),
        ("PUT", "x" * 65, "{}", 400, "64"),
        ("DELETE", "/users/%00", "", 400, "NUL"),
        ("DELETE", "/users/%ff", "", 400, "utf-8"),
        ("GET", "/rank", "", 405, "Method"),
        ("GET", "/nothing", "", 404, "Not Found"),
    ]:
        response = bandit.send(method, path, content=body)
        assert (response.status_code, hint in response.json()["error"]["message"]) == (status, True), response.text
    assert bandit.status() == before


_VALUES = some.recursive(
    some.none() | some.booleans() | some.integers() | some.floats() | some.text(max_size=4),
    lambda inner: some.lists(inner, max_size=3) | some.dictionaries(some.sampled_from(["id", "features", ""]), inner),
    max_leaves=6,
)
_CALLS = [
    ("POST", "/v1/bandits/odd/rank", {"actions": [1, 2]}, "actions context user exclude k event_id"),
    ("POST", "/v1/bandits/odd/reward", {"event_id": "e", "reward": 1}, "event_id reward action reward_id"),
    ("PUT", "/v1/bandits/odd/items", {}, "items"),
    ("PUT", "/v1/bandits/odd", {}, "policy holdout default_reward retention_days graph categorical"),
]


@pytest.fixture(scope="module")
def odd_bandit(server):
    bandit = server.bandit("odd", reward_wait_seconds=0)
    yield
    bandit.wait_for(pending=0)


@settings(max_examples=300, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(some.sampled_from(_CALLS), some.data())
def test_no_body_causes_a_500(server, odd_bandit, call, choices):
    method, path, body, fields = call
    odd = choices.draw(some.dictionaries(some.sampled_from(fields.split()), _VALUES, max_size=2))
    assert server.http.request(method, path, content=json.dumps(body | odd)).status_code < 500
