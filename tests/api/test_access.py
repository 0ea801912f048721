import re
import socket
import stat

import pytest

from tests.support.cli import clickodds
from tests.support.data import shop
from tests.support.server import Server

OPEN = {"/predict", "/predict_proba", "/predict_log_proba", "/rank", "/healthz", "/readyz", "/metrics"}
PROTOCOLS = ("/v1/", "/v2", "/invocations", "/ping", "/health", "/version")
EMPTY = {"instances": []}


def test_every_other_route_needs_the_admin_token_before_its_body_is_read(server):
    paths = server.anonymous.get("/openapi.json").json()["paths"]
    assert {"/train", "/explain", "/models/{name}/promote"} < set(paths)
    for path, operations in paths.items():
        for method, operation in operations.items():
            guarded = path not in OPEN and not path.startswith(PROTOCOLS)
            assert ("security" in operation) == guarded
            if guarded:
                with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
                    target = re.sub(r"\{\w+\}", "1", path)
                    head = f"{method.upper()} {target} HTTP/1.1\r\nHost: x\r\nContent-Length: 99\r\n\r\n"
                    connection.sendall(head.encode())
                    assert connection.recv(12) == b"HTTP/1.1 401", path


@pytest.mark.parametrize("header", [b"Bearer wrong", b"Bearer", b"Basic abc", "Bearer é".encode()])
def test_a_wrong_token_is_told_how_to_get_the_right_one(server, header):
    response = server.anonymous.get("/models", headers={"Authorization": header})
    assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer")
    assert "clickodds token" in response.json()["detail"]


def test_the_generated_token_is_private_and_printed_on_request(server):
    assert clickodds("token", home=server.home).stdout == f"{server.token}\n"
    assert [stat.S_IMODE(path.stat().st_mode) for path in (server.home / "token", server.home)] == [
        0o600,
        0o700,
    ]
    assert server.token not in server.log.read_text()


def test_open_routes_show_no_training_value(tmp_path):
    with Server(tmp_path) as server:
        server.train(shop() | {"device": ["secret-a", "secret-b"] * 300}, model="default")
        document = server.anonymous.get("/openapi.json")
        examples = document.json()["paths"]["/predict"]["post"]["requestBody"]["content"]["application/json"][
            "examples"
        ]
        replies = [server.anonymous.post("/predict", json=example["value"]) for example in examples.values()]
        assert [reply.json()["model"] for reply in replies] == ["default"] * 3
        assert (
            "secret"
            not in document.text + server.anonymous.post("/predict", json={"instances": [{"devise": 1}]}).text
        )


def test_tokens_from_the_environment(tmp_path):
    with Server(tmp_path, token="admin-token", scoring_token="scoring-token") as server:
        scorer = {"Authorization": "bearer scoring-token"}
        for path in OPEN - {"/healthz", "/readyz", "/metrics"}:
            assert server.anonymous.post(path, json=EMPTY).status_code == 401
            assert server.anonymous.post(path, json=EMPTY, headers=scorer).status_code == 200
            assert server.admin.post(path, json=EMPTY).status_code == 200
        assert server.anonymous.get("/models", headers=scorer).status_code == 401
        assert server.anonymous.get("/readyz").status_code == 200
        assert not (server.home / "token").exists()
