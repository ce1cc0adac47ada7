"""Tokens and scopes, and what stands in for them on loopback."""

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from stream_app.errors import InputError
from tests.schemas.forms.test_receivers import meraki
from tests.support import eventually, refusal, wayfix
from wayfix.api.tokens import Tokens, TokenScope

SCAN = {"device_id": "cart", "wifi": {}}
TOKENS = {scope.value: f"{scope}-0123456789abcdef" for scope in TokenScope}
ANYONE = {None, "wrong", *TOKENS}
ALLOWED = {
    "POST /v1/scans": {"send", "admin"},
    "POST /data": {"send", "admin"},
    "POST /passive": {"send", "admin"},
    "POST /v1/meraki": {"send", "admin"},
    "GET /v1/meraki": ANYONE,
    "POST /v1/locate": {"send", "read", "admin"},
    "POST /v1/geolocate": {"send", "read", "admin"},
    "GET /v1/sites": {"read", "admin"},
    **{
        f"GET /v1/sites/{{site}}/{path}": {"read", "admin"}
        for path in (
            "devices",
            "devices/{id}",
            "devices/{id}/stays",
            "zones",
            "events",
            "interruptions",
            "fixed-tags",
            "plan",
            "plan/images/{id}",
        )
    },
    **{
        route: {"admin"}
        for route in (
            "DELETE /v1/devices/{id}",
            "GET /v1/survey",
            "GET /v1/sites/{site}/heard",
            "PUT /v1/sites/{site}/plan",
            "POST /v1/sites/{site}/plan/images",
            "PUT /v1/sites/{site}/walks/{walk}",
            "DELETE /v1/sites/{site}/walks/{walk}",
            "GET /v1/sites/{site}/coverage",
            "GET /v1/sites/{site}/training",
            "POST /v1/sites/{site}/training",
        )
    },
    **dict.fromkeys(["GET /now", "GET /healthz", "GET /readyz", "GET /metrics"], ANYONE),
}


@pytest.fixture
def tokens_file(tmp_path):
    (path := tmp_path / "tokens").write_text("\n".join(map(" ".join, TOKENS.items())))
    return path


def opens_a_websocket(api, prefix="", **options):
    try:
        with connect(f"ws://127.0.0.1:{api.port}{prefix}/ws", proxy=None, **options):
            return True
    except InvalidStatus:
        return False


def test_each_scope_opens_its_own_routes_and_no_token_is_logged(start_api, tokens_file):
    api = start_api(WAYFIX_API_TOKENS_FILE=str(tokens_file), WAYFIX_LOG_LEVEL="DEBUG")
    paths = api.get("/openapi.json").json()["paths"]
    assert {f"{method.upper()} {path}" for path in paths for method in paths[path]} == {*ALLOWED}
    for holder in ANYONE:
        token = TOKENS.get(holder, holder)
        for route, allowed in ALLOWED.items():
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            with api.request(*route.split(), headers=headers, stream=True) as reply:
                status = reply.status_code
            expected = None if holder in allowed else 403 if holder in TOKENS else 401
            assert (status if status in {401, 403} else None) == expected, (route, holder)
        assert opens_a_websocket(api, f"/t/{token}") == (holder in {"send", "admin"})

    token = TOKENS["send"]
    for path in f"/v1/scans?token={token}", f"/v1/scans?key={token}", f"/t/{token}/v1/scans":
        assert api.post(path, SCAN).status_code == 202
    assert api.post("/v1/scans", SCAN, auth=("any", token)).status_code == 202
    assert api.post("/v1/scans", SCAN, params={"token": token[:-1]}).status_code == 401
    for secret, status in (token, 200), (token[:-1], 401), (TOKENS["read"], 403), (None, 401):
        assert api.post("/v1/meraki", meraki(secret=secret)).status_code == status
    assert len(api.scans()) == 4

    tokens_file.write_text(f"{token} send")
    api.wait_for_log("line 1")
    assert api.post("/v1/scans", SCAN, params={"token": token}).status_code == 202
    tokens_file.write_text(f"read {token}")
    eventually(lambda: api.post("/v1/scans", SCAN, params={"token": token}).status_code == 403)
    assert "0123456789" not in api.log.read_text() + api.get("/metrics").text


def test_on_loopback_another_sites_page_can_neither_read_nor_write(start_api):
    api = start_api()
    for headers in (
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Host": "other.example", "Origin": "http://other.example"},
        {"X-Forwarded-For": "192.0.2.1"},
    ):
        assert api.post("/v1/scans", SCAN, headers=headers).status_code == 403
        assert api.get("/v1/sites", headers=headers).status_code == 403
    assert not opens_a_websocket(api, origin="https://other.example")
    assert api.records() == []
    for headers in {"Origin": api.url}, {"Host": f"localhost:{api.port}"}, {"Host": "[::1]"}:
        assert api.post("/v1/scans", SCAN, headers=headers).status_code == 202


def test_a_client_past_its_rate_is_told_to_wait_and_others_are_not(
    start_api, tokens_file, certificates
):
    api = start_api(
        WAYFIX_API_TOKENS_FILE=str(tokens_file),
        WAYFIX_API_MAX_REQUESTS_PER_S="2",
        WAYFIX_API_CERT_FILE=certificates[1],
        SSL_CERT_FILE=certificates[0],
    )
    assert api.url.startswith("https:")
    replies = (api.get("/v1/sites", params={"token": TOKENS["read"]}) for _ in range(200))
    assert next(one for one in replies if one.status_code == 429).headers["Retry-After"] == "1"
    assert api.get("/v1/sites", params={"token": TOKENS["admin"]}).ok
    eventually(lambda: api.get("/v1/sites", params={"token": TOKENS["read"]}).ok)


def test_it_does_not_listen_beyond_loopback_without_tokens():
    assert "WAYFIX_API_TOKENS_FILE" in refusal("api", "--host", "0.0.0.0")  # noqa: S104


def test_a_tokens_file_may_be_typed_loosely(tmp_path):
    text = f"# Tags\r\n\r\n Send, read\t{TOKENS['send']}  # the ward's\r\n"
    (tmp_path / "tokens").write_bytes(text.encode("utf-8-sig"))
    assert Tokens(tmp_path / "tokens").scopes_of(TOKENS["send"]) == {"send", "read"}


@pytest.mark.parametrize("line", ["", "hunter2" * 3, "send hunter2", "write " + "hunter2" * 3])
def test_a_wrong_tokens_file_is_refused_without_being_quoted(line, tmp_path):
    (tmp_path / "tokens").write_text(line)
    with pytest.raises(InputError, match=r"line 1|no tokens") as raised:
        Tokens(tmp_path / "tokens")
    assert "hunter2" not in str(raised.value)


def test_new_tokens_are_private_and_outlast_being_put_in_lower_case(tmp_path):
    path = tmp_path / "tokens"
    assert wayfix("tokens", path).stdout == ""
    assert path.stat().st_mode & 0o777 == 0o600
    lines = dict(line.split() for line in path.read_text().lower().splitlines()[1:])
    assert [len(Tokens(path).scopes_of(lines[scope])) for scope in TokenScope] == [1, 1, 3]
